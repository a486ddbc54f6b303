#include "../workload.h"

[[gnu::always_inline]] static inline void inlined_allocate(void *(*allocate)(size_t))
{
    keep(allocate(2222));
}

void entry(void *(*allocate)(size_t))
{
    inlined_allocate(allocate);
    keep(NULL);
}
