/* A map from a non-zero 64-bit key to a 64-bit value, for the tables that every event touches.
 *
 * It differs from a library's in three ways that the recorder needs: an entry takes about 35
 * bytes; it grows a shard at a time, so the ring is never left undrained for long; and running out
 * of memory is an answer, not the end. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HOT_TABLE_SHARD_BITS 6

struct hot_entry {
    uint64_t key;
    uint64_t value;
};

/* All zeroes is an empty table. */
struct hot_table {
    struct hot_shard {
        struct hot_entry *entries;
        uint32_t capacity;
        uint32_t used;
    } shards[1 << HOT_TABLE_SHARD_BITS];
};

static inline uint64_t hot_hash(uint64_t key)
{
    key *= 0x9e3779b97f4a7c15ULL;
    return (key ^ key >> 32) * 0xd6e8feb86659fd93ULL;
}

/* Returns the key's value, which is 0 if the key is new, or NULL when memory has run out. The
 * pointer holds until the table next changes. */
uint64_t *hot_table_put(struct hot_table *table, uint64_t key);
/* Returns 0 for a missing key. */
uint64_t hot_table_get(const struct hot_table *table, uint64_t key);
/* Removes the key and returns its value, or 0. */
uint64_t hot_table_take(struct hot_table *table, uint64_t key);
/* Returns an entry that `matches` accepts, or NULL. It looks at every entry. */
const struct hot_entry *hot_table_search(const struct hot_table *table,
                                         bool (*matches)(const struct hot_entry *, void *),
                                         void *context);
void hot_table_clear(struct hot_table *table);
