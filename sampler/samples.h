/* Which calls are sampled, and which blocks were. Nothing here takes a lock, so it is as safe in a
 * signal handler or after fork as the allocator is. */
#pragma once

#include "system.h"

#define COUNTDOWN_BITS 10

/* A thread takes over the one at its place from whichever had it before. A fresh draw is as good as
 * what is left of an old one, since the distribution has no memory. */
struct countdown {
    alignas(128) uintptr_t owner;
    size_t left; /* bytes until the next sample */
    uintptr_t draws;
    uint64_t random;
};

struct sample_table {
    uint64_t interval;
    uint8_t used[SAMPLE_BUCKETS];
    struct {
        uintptr_t address, size;
    } slots[SAMPLE_BUCKETS][SAMPLE_SLOTS];
};

HIDDEN extern struct countdown countdowns[1 << COUNTDOWN_BITS];
HIDDEN extern struct sample_table sample_table;

INLINE size_t place_of(uintptr_t value, unsigned bits)
{
    return value * (uintptr_t)(sizeof(value) == 8 ? 0x9e3779b97f4a7c15ULL : 0x9e3779b1) >>
           (sizeof(value) * 8 - bits);
}

INLINE struct countdown *own_countdown(void)
{
    return &countdowns[place_of(thread_pointer(), COUNTDOWN_BITS)];
}

/* Returns false, and counts nothing, if samples_choose() must be asked. */
INLINE bool passes_unsampled(size_t size)
{
    struct countdown *countdown = own_countdown();
    size_t left = countdown->left;

    size += !size;
    if (!LIKELY(countdown->owner == thread_pointer() && size < left))
        return false;
    countdown->left = left - size;
    return true;
}

INLINE bool may_be_sampled(const void *block)
{
    return __atomic_load_n(&sample_table.used[place_of((uintptr_t)block, SAMPLE_BUCKET_BITS)],
                           __ATOMIC_RELAXED);
}

HIDDEN void samples_start(size_t interval);
/* Whether to sample a call of this size. */
HIDDEN bool samples_choose(size_t size);
/* `block` is NULL if the call failed. Returns it. */
HIDDEN void *samples_add(void *block, size_t size);
/* Returns whether it was reported, and then in `size` what samples_restore() needs. */
HIDDEN bool samples_remove(const void *block, size_t *size);
HIDDEN void samples_restore(const void *block, size_t size);
/* From now on may_be_sampled() is true of it. */
HIDDEN void samples_watch_for(const void *block);
