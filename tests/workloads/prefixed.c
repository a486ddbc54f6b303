/* A program with an allocator of its own under prefixed names, beside libc's. */
#include "workload.h"

FRAME void *je_malloc(size_t size)
{
    static char arena[1 << 16];
    static size_t used;

    used += size;
    return arena + used - size;
}

FRAME void je_free(void *block)
{
    if (block)
        *(volatile char *)block = 0;
}

static void both(char **)
{
    keep(je_malloc(400));
    je_free(je_malloc(50));
    keep(malloc(3));
}

WORKLOAD_MAIN(SCENARIO(both))
