#include "../workload.h"

FRAME static void tan_private(void *(*allocate)(size_t))
{
    keep(allocate(3333));
}

void entry(void *(*allocate)(size_t))
{
    tan_private(allocate);
    keep(NULL);
}
