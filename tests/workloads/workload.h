/* What the programs that tests trace have in common. Each is a table of scenarios. */
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A function that keeps its name and its own frame under -O2. */
#ifdef __clang__
#define FRAME [[gnu::noinline, gnu::used]]
#else
#define FRAME [[gnu::noipa, gnu::used]]
#endif

#define CHECK(condition)                                                    \
    do {                                                                    \
        if (!(condition)) {                                                 \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            _exit(99);                                                      \
        }                                                                   \
    } while (0)

/* Hides a value from the compiler, which would otherwise drop or fold the call that made it. */
static inline void *keep(void *pointer)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

static inline size_t opaque(size_t number)
{
    __asm__ volatile("" : "+r"(number));
    return number;
}

/* These two use no stdio, which would allocate. */
static inline void say(const char *line)
{
    CHECK(write(STDOUT_FILENO, line, strlen(line)) > 0);
}

static inline void wait_for_go(void)
{
    char byte;

    say("ready\n");
    CHECK(read(STDIN_FILENO, &byte, 1) == 1);
}

/* Steps keep to the clock, so that a slow one does not change the rate. */
static inline void pace(size_t microseconds)
{
    static struct timespec due;
    struct timespec now;

    /* After being stopped it does not catch up. */
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (now.tv_sec > due.tv_sec + 1)
        due = now;
    due.tv_nsec += (long)microseconds * 1000;
    due.tv_sec += due.tv_nsec / 1000000000;
    due.tv_nsec %= 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

static inline void run_threads(size_t count, void *(*body)(void *), void *argument)
{
    pthread_t threads[512];

    CHECK(count <= sizeof(threads) / sizeof(threads[0]));
    for (size_t i = 0; i < count; i++)
        CHECK(!pthread_create(&threads[i], NULL, body, argument));
    for (size_t i = 0; i < count; i++)
        CHECK(!pthread_join(threads[i], NULL));
}

static inline size_t number(const char *text)
{
    CHECK(text);
    return (size_t)strtoull(text, NULL, 0);
}

struct scenario {
    const char *name;
    void (*run)(char **arguments);
};

#define SCENARIO(name) {#name, name}

/* usage: PROGRAM [wait] SCENARIO [ARGUMENT...]. With `wait`, it first reads a byte. */
#define WORKLOAD_MAIN(...)                                                      \
    int main(int argc, char **argv)                                             \
    {                                                                           \
        static const struct scenario scenarios[] = {__VA_ARGS__};               \
        CHECK(argc > 1);                                                        \
        if (!strcmp(argv[1], "wait")) {                                         \
            wait_for_go();                                                      \
            argv++;                                                             \
        }                                                                       \
        for (size_t i = 0; i < sizeof(scenarios) / sizeof(scenarios[0]); i++) { \
            if (argv[1] && !strcmp(argv[1], scenarios[i].name)) {               \
                scenarios[i].run(argv + 2);                                     \
                return 0;                                                       \
            }                                                                   \
        }                                                                       \
        return 98;                                                              \
    }
