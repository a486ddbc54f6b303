/* An allocator and its caller, for linker.c to load. */
#include "../workload.h"

FRAME static void *make_address(size_t size)
{
    return keep((void *)(size << 4));
}

[[gnu::alias("make_address")]] void *malloc(size_t size);

void free(void *block)
{
    keep(block);
}

void allocate_at_once(void) __asm__("_start");
void allocate_at_once(void)
{
    keep(make_address(5555));
}
