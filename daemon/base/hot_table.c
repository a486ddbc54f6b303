#include "base/hot_table.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/containers.h"

#define HUGE_PAGE (2U << 20)
#define FIRST_CAPACITY 8
#define MAX_CAPACITY (1U << 30)

static size_t shard_index(uint64_t key)
{
    return hot_hash(key) >> (64 - HOT_TABLE_SHARD_BITS);
}

static uint32_t home_slot(const struct hot_shard *shard, uint64_t key)
{
    return (uint32_t)(hot_hash(key) >> 26) & (shard->capacity - 1);
}

/* The key's entry, or the empty one where it would go. */
static struct hot_entry *probe(const struct hot_shard *shard, uint64_t key)
{
    uint32_t slot = home_slot(shard, key);

    while (shard->entries[slot].key && shard->entries[slot].key != key)
        slot = (slot + 1) & (shard->capacity - 1);
    return &shard->entries[slot];
}

/* Shards fill evenly. Each has its own limit, from 1/2 to 7/8, or they would all grow at once. */
static bool is_full(const struct hot_shard *shard, size_t index)
{
    uint64_t shards = 1 << HOT_TABLE_SHARD_BITS;

    return shard->used >= shard->capacity * (4 * shards + 3 * index) / (8 * shards);
}

static struct hot_entry *new_entries(uint32_t capacity)
{
    size_t size = capacity * sizeof(struct hot_entry);
    void *entries;

    if (size < HUGE_PAGE)
        return calloc(size, 1);
    /* Page faults and TLB misses are most of a large table's cost. */
    entries = aligned_alloc(HUGE_PAGE, size);
    if (!entries)
        return NULL;
    madvise(entries, size, MADV_HUGEPAGE);
    return memset(entries, 0, size);
}

static bool grow(struct hot_shard *shard)
{
    struct hot_shard bigger = {
        .capacity = shard->capacity ? shard->capacity * 2 : FIRST_CAPACITY,
        .used = shard->used,
    };

    if (shard->capacity == MAX_CAPACITY)
        return false;
    bigger.entries = new_entries(bigger.capacity);
    if (!bigger.entries)
        return false;
    for (uint32_t i = 0; i < shard->capacity; i++) {
        if (shard->entries[i].key)
            *probe(&bigger, shard->entries[i].key) = shard->entries[i];
    }
    free(shard->entries);
    *shard = bigger;
    return true;
}

uint64_t *hot_table_put(struct hot_table *table, uint64_t key)
{
    size_t index = shard_index(key);
    struct hot_shard *shard = &table->shards[index];

    if (is_full(shard, index) && !grow(shard))
        return NULL;
    struct hot_entry *entry = probe(shard, key);
    if (!entry->key) {
        entry->key = key;
        shard->used++;
    }
    return &entry->value;
}

uint64_t hot_table_get(const struct hot_table *table, uint64_t key)
{
    const struct hot_shard *shard = &table->shards[shard_index(key)];

    return shard->used ? probe(shard, key)->value : 0;
}

uint64_t hot_table_take(struct hot_table *table, uint64_t key)
{
    struct hot_shard *shard = &table->shards[shard_index(key)];
    struct hot_entry *entry = shard->used ? probe(shard, key) : NULL;

    if (!entry || !entry->key)
        return 0;
    uint64_t value = entry->value;
    uint32_t mask = shard->capacity - 1, hole = (uint32_t)(entry - shard->entries);

    /* Close the hole now: tombstones would slow a table that churns for hours. */
    for (uint32_t next = (hole + 1) & mask; shard->entries[next].key; next = (next + 1) & mask) {
        uint32_t home = home_slot(shard, shard->entries[next].key);

        if (((next - home) & mask) >= ((next - hole) & mask)) {
            shard->entries[hole] = shard->entries[next];
            hole = next;
        }
    }
    shard->entries[hole] = (struct hot_entry){0};
    shard->used--;
    return value;
}

const struct hot_entry *hot_table_search(const struct hot_table *table,
                                         bool (*matches)(const struct hot_entry *, void *),
                                         void *context)
{
    for (size_t i = 0; i < COUNT_OF(table->shards); i++) {
        const struct hot_shard *shard = &table->shards[i];

        for (uint32_t slot = 0; slot < shard->capacity; slot++) {
            if (shard->entries[slot].key && matches(&shard->entries[slot], context))
                return &shard->entries[slot];
        }
    }
    return NULL;
}

void hot_table_clear(struct hot_table *table)
{
    for (size_t i = 0; i < COUNT_OF(table->shards); i++)
        free(table->shards[i].entries);
    *table = (struct hot_table){0};
}
