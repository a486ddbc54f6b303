/* Ways to fill an address space, and ways to look as if one did. */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "workload.h"

#define PAGE ((size_t)getpagesize())
#define MIB ((size_t)1 << 20)

[[gnu::always_inline]] static inline char *map(size_t size)
{
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    return start == MAP_FAILED ? NULL : keep(start);
}

static void limit_address_space(size_t bytes)
{
    CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}));
}

/* --- Running out. Each ends at its first failure. */

FRAME static void steady_leak(char **)
{
    while (map(8 * MIB))
        pace(12000);
}

FRAME static void heap_leak(char **)
{
    while (keep(malloc(8 * MIB)))
        pace(12000);
}

static void *sleep_for_good(void *name)
{
    prctl(PR_SET_NAME, name);
    pause();
    return NULL;
}

FRAME static int start_worker(size_t index)
{
    static char names[1000][16];
    pthread_attr_t attributes;
    pthread_t thread;

    snprintf(names[index], sizeof(names[index]), "pool-%u-work", (unsigned)index % 1000);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    return (int)opaque((size_t)pthread_create(&thread, &attributes, sleep_for_good, names[index]));
}

static void thread_leak(char **arguments)
{
    for (size_t index = 0; (!arguments[0] || index < number(arguments[0])) && !start_worker(index);
         index++)
        pace(arguments[0] ? 0 : 12000);
}

/* Its own mappings grow too, by less than the heap. */
FRAME static void huge_block_leak(char **)
{
    for (size_t i = 0; i < 8; i++)
        CHECK(map(1024 * MIB));
    while (keep(malloc((size_t)5120 * MIB)))
        pace(12000);
}

/* Keeps the two ends of each buffer, so that the hole is just too small for the next. */
[[gnu::always_inline]] static inline int pin(size_t size)
{
    char *buffer = map(size);

    if (buffer)
        munmap(buffer + PAGE, size - 2 * PAGE);
    return buffer != NULL;
}

FRAME static void fragment(char **)
{
    while (pin(16 * MIB))
        pace(24000);
}

FRAME static void one_large_request(char **)
{
    while (pin(200 * MIB))
        continue;
    CHECK(!map(512 * MIB));
}

FRAME static void over_rlimit(char **)
{
    limit_address_space(100 * MIB);
    CHECK(!map(200 * MIB));
}

FRAME static void many_mappings(char **arguments)
{
    for (size_t i = 0; i < number(arguments[0]); i++) {
        if (mmap(NULL, PAGE, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
            MAP_FAILED)
            break;
    }
    if (arguments[1])
        wait_for_go();
}

/* --- False alarms */

static void burst(char **)
{
    for (int step = 0; step < 300; step++) {
        CHECK(step >= 100 || map(20 * MIB));
        pace(12000);
    }
}

static void sawtooth(char **)
{
    char *blocks[50];

    for (int tooth = 0; tooth < 4; tooth++) {
        for (size_t i = 0; i < 50; i++) {
            CHECK((blocks[i] = map(40 * MIB)));
            pace(24000);
        }
        for (size_t i = 0; tooth < 3 && i < 50; i++)
            munmap(blocks[i], 40 * MIB);
    }
}

static size_t find_largest(size_t hold_microseconds)
{
    size_t low = 0, high = (size_t)1 << 20;

    while (high - low > 1) {
        size_t pages = (low + high) / 2;
        char *start = map(pages * PAGE);

        if (start) {
            usleep((useconds_t)hold_microseconds);
            munmap(start, pages * PAGE);
        }
        *(start ? &low : &high) = pages;
    }
    return low * PAGE;
}

static void probes_for_size(char **)
{
    for (int round = 0; round < 10; round++)
        find_largest(20000);
}

/* --- Known answers */

/* Fills its space in the given way, then prints the largest mapping that it can make. */
static void largest(char **arguments)
{
    char line[32];

    if (!strcmp(arguments[0], "pinned")) {
        while (pin(100 * MIB))
            continue;
    } else if (!strcmp(arguments[0], "full")) {
        while (map(5 * MIB))
            continue;
    } else if (!strcmp(arguments[0], "half")) {
        CHECK(map(find_largest(0)));
    } else if (!strcmp(arguments[0], "limited")) {
        limit_address_space(300 * MIB + 123);
    }
    snprintf(line, sizeof(line), "%zu\n", find_largest(0));
    say(line);
    wait_for_go();
}

static void threads_and_memory(char **arguments)
{
    thread_leak(arguments);
    memset(map(64 * MIB), 1, 10 * MIB);
    usleep(100000);
    wait_for_go();
}

FRAME static void failed_and_high(void)
{
    CHECK(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, -1, 0) == MAP_FAILED);
    CHECK((uintptr_t)map(3 * PAGE) > INT32_MAX);
}

FRAME static void fixed_inside_reservation(void)
{
    char *reservation = map(16 * MIB);

    CHECK(mmap(reservation + MIB, MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
          MAP_FAILED);
    CHECK(!munmap(reservation, 16 * MIB));
}

FRAME static void grow_by_mremap(char *old)
{
    CHECK(keep(mremap(old, 2 * PAGE, 700 * PAGE - 5, MREMAP_MAYMOVE)) != MAP_FAILED);
}

FRAME static char *map_to_grow(void)
{
    return map(3 * PAGE);
}

FRAME static void punch_holes(void)
{
    char *start = map(100 * PAGE - 1);

    CHECK(!munmap(start + 10 * PAGE, 20 * PAGE - 100));
    /* A third of this is a hole already. */
    CHECK(!munmap(start + 25 * PAGE, 15 * PAGE));
    CHECK(!munmap(start + 99 * PAGE, 1));
}

FRAME static void large_block(void)
{
    keep(malloc(40 * MIB));
}

/* Leaves 3 pages, none, 1 and 700 pages, 69 pages, and a 40 MiB block. */
static void pitfalls(char **)
{
    failed_and_high();
    large_block();
    grow_by_mremap(map_to_grow());
    punch_holes();
    fixed_inside_reservation();
    wait_for_go();
}

static void *return_at_once(void *unused)
{
    return unused;
}

FRAME static void borrow_a_stack(void)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    CHECK(!pthread_create(&thread, &attributes, return_at_once, NULL));
    CHECK(!pthread_join(thread, NULL));
}

/* Every stack is mapped by the innocent function, and then reused by the one that leaks. */
static void reused_stacks(char **)
{
    struct stat tasks;
    for (size_t index = 0; index < 10; index++) {
        borrow_a_stack();
        CHECK(!start_worker(index));
    }
    /* A joined thread stays in /proc a little longer. That folder has two links, and one per
     * thread. */
    while (!stat("/proc/self/task", &tasks) && tasks.st_nlink > 2 + 11)
        usleep(1000);
}

FRAME static void *swap_mappings(void *rounds)
{
    for (size_t i = 0; i < *(size_t *)rounds; i++) {
        char *start = map(2 * PAGE);

        CHECK(i % 100 == 0 || !munmap(start, 2 * PAGE));
    }
    return NULL;
}

static void racing_threads(char **arguments)
{
    size_t rounds = number(arguments[0]);

    run_threads(4, swap_mappings, &rounds);
}

WORKLOAD_MAIN(SCENARIO(steady_leak), SCENARIO(heap_leak), SCENARIO(huge_block_leak),
              SCENARIO(thread_leak), SCENARIO(fragment), SCENARIO(one_large_request),
              SCENARIO(over_rlimit), SCENARIO(many_mappings), SCENARIO(burst), SCENARIO(sawtooth),
              SCENARIO(probes_for_size), SCENARIO(largest), SCENARIO(threads_and_memory),
              SCENARIO(pitfalls), SCENARIO(reused_stacks), SCENARIO(racing_threads))
