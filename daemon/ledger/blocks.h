/* A process's live heap blocks, and a memory of those lately freed. */
#pragma once

#include "base/hot_table.h"

struct block {
    uint64_t size;
    uint32_t account; /* 0 if there is no such block */
};

struct freed_block {
    uint64_t address;
    struct block block; /* has no account if it was allocated before tracing began */
    uint32_t freed_stack;
};

/* All zeroes is an empty set. */
struct blocks {
    struct hot_table live;
    struct freed_block *freed;
};

void blocks_clear(struct blocks *blocks);

/* Returns false if the block cannot be kept. One that was at this address is handed back. */
bool blocks_put(struct blocks *blocks, uint64_t address, struct block block,
                struct block *replaced);
bool blocks_has(const struct blocks *blocks, uint64_t address);
struct block blocks_take(struct blocks *blocks, uint64_t address);
/* The live block that `address` points into, and its start. It looks at every block. */
struct block blocks_around(const struct blocks *blocks, uint64_t address, uint64_t *start);

void blocks_remember_free(struct blocks *blocks, struct freed_block freed);
/* NULL if the address was never freed, or so long ago that another has taken its place. */
const struct freed_block *blocks_find_freed(const struct blocks *blocks, uint64_t address);
