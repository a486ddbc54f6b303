/* The workloads of the benchmarks. */
#include <time.h>

#include "../workloads/workload.h"

#define DEPTH 12

static double now_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

/* With main and libc's start-up this makes a stack of 16 frames or more. */
FRAME static void descend(size_t depth, size_t count)
{
    char locals[32];

    if (depth) {
        descend(depth - 1, count);
    } else {
        for (size_t i = 0; i < count; i++)
            free(keep(malloc(16 + i % 256)));
    }
    keep(locals);
}

static void *storm_thread(void *count)
{
    descend(DEPTH, *(size_t *)count);
    return NULL;
}

/* Prints the nanoseconds that a pair took. */
static void pairs(char **arguments)
{
    size_t count = number(arguments[0]), threads = number(arguments[1]);
    double start = now_ns();

    if (threads == 1)
        descend(DEPTH, count);
    else
        run_threads(threads, storm_thread, &count);
    printf("%.1f\n", (now_ns() - start) / (double)count);
}

/* Prints the nanoseconds that a system call took. */
static void system_calls(char **arguments)
{
    size_t count = number(arguments[0]);
    double start = now_ns();

    for (size_t i = 0; i < count; i++)
        getppid();
    printf("%.1f\n", (now_ns() - start) / (double)count);
}

static void hold(char **arguments)
{
    for (size_t count = number(arguments[0]); count; count--)
        CHECK(keep(malloc(24))); /* NOLINT(*unix.Malloc): holding them is the point */
}

WORKLOAD_MAIN(SCENARIO(pairs), SCENARIO(hold), SCENARIO(system_calls))
