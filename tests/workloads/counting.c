/* Calls whose totals are known. Nothing else here allocates, apart from starting a thread. */
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "workload.h"

[[gnu::weak]] bool android_mallopt(int option, void *argument, size_t size);

/* 10 blocks of 1 + 2 + 4 ... + 512 KiB stay live. */
FRAME static void every_function(char **)
{
    void *stored;

    keep(malloc(1 << 10));
    keep(calloc(2, 1 << 10));
    keep(realloc(keep(NULL), 4 << 10));
    keep(realloc(keep(malloc(10)), 8 << 10));
    keep(reallocarray(keep(malloc(10)), 16, 1 << 10));
    keep(memalign(64, 32 << 10));
    keep(aligned_alloc(128, 64 << 10));
    CHECK(!posix_memalign(&stored, 256, 128 << 10));
    keep(valloc(256 << 10));
    keep(realloc(keep(calloc(1, 600 << 10)), 512 << 10));
    free(keep(NULL));
    free(keep(malloc(0)));
    keep(realloc(keep(malloc(7)), opaque(0)));
}

/* Puts GWP-ASan in bionic's dispatch table, as the zygote does for an app that asks for it. Before
 * Android 11 there is no such request. */
static void with_gwp_asan(char **)
{
    constexpr int M_INITIALIZE_GWP_ASAN = 10;
    struct {
        const char *program_name;
        int mode; /* 1 is "always" */
    } options = {"counting", 1};
    bool is_forced = true;

    /* The argument became a struct in Android 13. */
    if (android_mallopt && !android_mallopt(M_INITIALIZE_GWP_ASAN, &is_forced, sizeof(is_forced)))
        android_mallopt(M_INITIALIZE_GWP_ASAN, &options, sizeof(options));
    every_function(NULL);
}

FRAME static void callocs(char **)
{
    for (size_t size = 1; size <= 3; size++)
        keep(calloc(100, size));
}

FRAME static void failures(char **)
{
    void *block = malloc(1000), *stored = block;
    struct rlimit limit;

    CHECK(!keep(malloc(opaque(SIZE_MAX - 64))));
    CHECK(!keep(calloc(opaque(SIZE_MAX / 2), 4)));
    CHECK(!keep(reallocarray(keep(block), opaque(SIZE_MAX / 2), 4)));
    CHECK(!keep(realloc(keep(block), opaque(SIZE_MAX - 64))));
    CHECK(posix_memalign(&stored, opaque(24), 100) == EINVAL);
    CHECK(!getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = 256 << 20;
    CHECK(!setrlimit(RLIMIT_AS, &limit));
    CHECK(!keep(malloc(1 << 30)));
}

FRAME static void *allocate_100000(void *name)
{
    prctl(PR_SET_NAME, name);
    for (int i = 0; i < 100000; i++)
        keep(malloc(16));
    return NULL;
}

static void two_threads(char **)
{
    pthread_t other;

    CHECK(!pthread_create(&other, NULL, allocate_100000, "second"));
    allocate_100000("first");
    CHECK(!pthread_join(other, NULL));
}

/* Blocks change hands and sizes, so an address is often reused while its realloc is under way. */
static _Atomic(void *) slots[4];

FRAME static void *trade_blocks(void *rounds)
{
    for (size_t i = 0; i < *(size_t *)rounds; i++) {
        void *block = atomic_exchange(&slots[i % 4], NULL);

        block = realloc(block, 2000 + i % 7 * 3000);
        free(atomic_exchange(&slots[i % 3], block));
    }
    return NULL;
}

static void trade(char **arguments)
{
    size_t rounds = number(arguments[0]);

    mallopt(M_ARENA_MAX, 1);
    run_threads(4, trade_blocks, &rounds);
    for (size_t i = 0; i < 4; i++)
        free(slots[i]);
}

FRAME static void build_up(void **blocks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        blocks[i] = keep(malloc(1000));
}

FRAME static void peak(char **)
{
    void *blocks[100];

    keep(malloc(5));
    build_up(blocks, 100);
    for (size_t i = 0; i < 100; i++)
        free(blocks[i]);
    keep(malloc(70));
}

/* For attaching in the middle: 500 old blocks are freed, and 20 new ones stay. */
FRAME static void old_blocks(char **)
{
    void *blocks[500];

    build_up(blocks, 500);
    wait_for_go();
    keep(realloc(blocks[0], 5000));
    for (size_t i = 1; i < 500; i++)
        free(blocks[i]);
    build_up(blocks, 19);
}

FRAME static void churn(char **arguments)
{
    for (size_t count = number(arguments[0]); count; count--)
        free(keep(malloc(64)));
}

FRAME static void leak(char **arguments)
{
    for (size_t count = number(arguments[0]); count; count--)
        keep(malloc(100));
}

/* Bursts of leaks, each when told. */
static void leak_in_steps(char **arguments)
{
    for (; *arguments; arguments++) {
        wait_for_go();
        leak(arguments);
    }
    wait_for_go();
}

FRAME static void drip(char **arguments)
{
    for (size_t count = number(arguments[0]); count; count--) {
        keep(malloc(1000));
        usleep(10000);
    }
}

WORKLOAD_MAIN(SCENARIO(every_function), SCENARIO(failures), SCENARIO(two_threads), SCENARIO(trade),
              SCENARIO(peak), SCENARIO(old_blocks), SCENARIO(churn), SCENARIO(leak),
              SCENARIO(leak_in_steps), SCENARIO(drip), SCENARIO(with_gwp_asan), SCENARIO(callocs))
