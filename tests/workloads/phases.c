/* A program whose heap has a history with known answers. */
#include <sys/mman.h>
#include <sys/prctl.h>

#include "workload.h"

#define STEPS 200
#define STEP_MICROSECONDS 10000
#define CACHE_STEPS 120

#ifdef REBUILT
/* Moves every function, as a change elsewhere in a program does. */
FRAME static void padding(void)
{
    __asm__ volatile(".fill 999, 1, 0x90");
}
#endif

FRAME static void fill_cache(void)
{
    keep(malloc(100000));
}

FRAME static void leak(size_t size)
{
    keep(malloc(size));
}

FRAME static void serve(size_t size)
{
    leak(size);
    keep(NULL);
}

FRAME static void *spike(void)
{
    return keep(malloc(30000000));
}

FRAME static void *one_off(void *name)
{
    prctl(PR_SET_NAME, name);
    keep(malloc(5000000));
    return keep(NULL);
}

/* Over two seconds: a cache of 12,000,000 bytes that is full after 1.2 s; a leak of 200 blocks of
 * the given size; a spike from 0.3 to 0.6 s; and 5,000,000 bytes on a thread, at 1.8 s. */
static void service(char **arguments)
{
    void *held = NULL;

    for (size_t step = 0; step < STEPS; step++) {
        /* Opaque, or the compiler copies the calls below, and so splits each stack in two. */
        if (opaque(step) < CACHE_STEPS)
            fill_cache();
        serve(number(arguments[0]));
        if (step == 30)
            held = spike();
        if (step == 60)
            free(held);
        if (step == 180)
            run_threads(1, one_off, arguments[1] ?: "helper");
        pace(STEP_MICROSECONDS);
    }
}

WORKLOAD_MAIN(SCENARIO(service))
