#include "../workload.h"

FRAME static void red_private(void *(*allocate)(size_t))
{
    keep(allocate(2222));
}

void entry(void *(*allocate)(size_t))
{
    red_private(allocate);
    keep(NULL);
}
