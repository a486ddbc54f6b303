#include "samples.h"

#define LN_2 0.6931471805599453
#define SERIES_TERMS 6
#define UNKNOWN_SIZE SIZE_MAX

struct countdown countdowns[1 << COUNTDOWN_BITS];
struct sample_table sample_table;
[[gnu::alias("sample_table")]] EXPORT extern struct sample_table memtraced_debug_descriptor;

INLINE void report(enum sample_type type, const void *block, size_t size)
{
    marked_gettid(SAMPLE_MARK + type, (uintptr_t)block, size, (uintptr_t)sample_table.interval);
}

void samples_start(size_t interval)
{
    sample_table.interval = interval;
    report(SAMPLE_HELLO, NULL, 0);
}

/* SplitMix64 */
static uint32_t next_random(struct countdown *countdown)
{
    uint64_t bits = countdown->random += 0x9e3779b97f4a7c15ULL;

    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
    return (uint32_t)(bits >> 32);
}

/* Exponential, with a mean of 1. With no libm, the logarithm is the series for artanh. */
static double next_exponential(struct countdown *countdown)
{
    uint32_t bits = next_random(countdown) | 1;
    int halvings = __builtin_clz(bits);
    double fraction = (double)(int32_t)(bits << halvings >> 1) / (1U << 31);
    double ratio = (1 - fraction) / (1 + fraction), sum = 0;

    for (int term = 2 * SERIES_TERMS - 1; term > 0; term -= 2)
        sum = sum * ratio * ratio + 1.0 / term;
    return halvings * LN_2 + 2 * ratio * sum;
}

static void draw(struct countdown *countdown)
{
    int32_t interval = (int32_t)sample_table.interval;

    countdown->draws++;
    countdown->left =
        interval > 1 ? (size_t)(int32_t)(next_exponential(countdown) * interval) + 1 : 0;
}

bool samples_choose(size_t size)
{
    struct countdown *countdown = own_countdown();

    if (!sample_table.interval)
        return false;
    if (countdown->owner != thread_pointer()) {
        countdown->owner = thread_pointer();
        countdown->random += (uintptr_t)&countdown;
        /* Threads that share a place take it from each other often, and need no new seed. */
        if (!countdown->draws)
            countdown->random += (uint64_t)marked_gettid(0, 0, 0, 0) << 40;
        draw(countdown);
    }
    if (passes_unsampled(size))
        return false;
    draw(countdown);
    return true;
}

void samples_watch_for(const void *block)
{
    __atomic_fetch_or(&sample_table.used[place_of((uintptr_t)block, SAMPLE_BUCKET_BITS)],
                      SAMPLE_OVERFLOW, __ATOMIC_RELAXED);
}

static void keep(const void *block, size_t size)
{
    size_t bucket = place_of((uintptr_t)block, SAMPLE_BUCKET_BITS);

    for (unsigned slot = 0; slot < SAMPLE_SLOTS - 1; slot++) {
        if (__atomic_fetch_or(&sample_table.used[bucket], 1 << slot, __ATOMIC_ACQUIRE) & 1 << slot)
            continue;
        sample_table.slots[bucket][slot].size = size;
        __atomic_store_n(&sample_table.slots[bucket][slot].address, (uintptr_t)block,
                         __ATOMIC_RELEASE);
        return;
    }
    samples_watch_for(block);
}

void *samples_add(void *block, size_t size)
{
    if (block)
        keep(block, size);
    report(SAMPLE_ALLOCATION, block, size);
    return block;
}

bool samples_remove(const void *block, size_t *size)
{
    size_t bucket = place_of((uintptr_t)block, SAMPLE_BUCKET_BITS);
    unsigned used = block ? __atomic_load_n(&sample_table.used[bucket], __ATOMIC_RELAXED) : 0;
    bool is_reported = used & SAMPLE_OVERFLOW;

    *size = UNKNOWN_SIZE;
    for (used &= ~SAMPLE_OVERFLOW; used; used &= used - 1) {
        unsigned slot = (unsigned)__builtin_ctz(used);

        if (__atomic_load_n(&sample_table.slots[bucket][slot].address, __ATOMIC_RELAXED) !=
            (uintptr_t)block)
            continue;
        *size = sample_table.slots[bucket][slot].size;
        __atomic_store_n(&sample_table.slots[bucket][slot].address, 0, __ATOMIC_RELAXED);
        __atomic_fetch_and(&sample_table.used[bucket], ~(1 << slot), __ATOMIC_RELEASE);
        is_reported = true;
        break;
    }
    if (is_reported)
        report(SAMPLE_FREE, block, 0);
    return is_reported;
}

void samples_restore(const void *block, size_t size)
{
    if (size != UNKNOWN_SIZE)
        keep(block, size);
    report(SAMPLE_UNDO, block, 0);
}
