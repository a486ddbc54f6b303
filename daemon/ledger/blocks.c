#include "ledger/blocks.h"

#include <sys/mman.h>

#include "ledger/accounts.h"

#define SIZE_BITS (64 - ACCOUNT_BITS)
#define FREED_SLOT_BITS 18
#define FREED_BYTES (sizeof(struct freed_block) << FREED_SLOT_BITS)
#define SMALLEST_BLOCK 16

static struct block unpack(uint64_t value)
{
    return (struct block){value >> ACCOUNT_BITS, value & ((1U << ACCOUNT_BITS) - 1)};
}

void blocks_clear(struct blocks *blocks)
{
    hot_table_clear(&blocks->live);
    if (blocks->freed)
        munmap(blocks->freed, FREED_BYTES);
    blocks->freed = NULL;
}

bool blocks_put(struct blocks *blocks, uint64_t address, struct block block, struct block *replaced)
{
    uint64_t *value = block.size >> SIZE_BITS ? NULL : hot_table_put(&blocks->live, address);

    *replaced = unpack(value ? *value : 0);
    if (value)
        *value = block.size << ACCOUNT_BITS | block.account;
    return value != NULL;
}

bool blocks_has(const struct blocks *blocks, uint64_t address)
{
    return hot_table_get(&blocks->live, address);
}

struct block blocks_take(struct blocks *blocks, uint64_t address)
{
    return unpack(hot_table_take(&blocks->live, address));
}

static bool holds_address(const struct hot_entry *entry, void *address)
{
    return *(uint64_t *)address - entry->key < unpack(entry->value).size;
}

struct block blocks_around(const struct blocks *blocks, uint64_t address, uint64_t *start)
{
    const struct hot_entry *entry = hot_table_search(&blocks->live, holds_address, &address);

    *start = entry ? entry->key : 0;
    return unpack(entry ? entry->value : 0);
}

/* Neighbours get neighbouring slots, so a small heap touches few pages of the table. */
static size_t freed_slot(uint64_t address)
{
    uint64_t unit = address / SMALLEST_BLOCK;

    return (unit + (hot_hash(unit >> FREED_SLOT_BITS) >> 32)) & ((1U << FREED_SLOT_BITS) - 1);
}

void blocks_remember_free(struct blocks *blocks, struct freed_block freed)
{
    if (!blocks->freed) {
        /* Mapped, so that only the slots in use take memory. */
        void *table =
            mmap(NULL, FREED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (table == MAP_FAILED)
            return;
        blocks->freed = table;
    }
    blocks->freed[freed_slot(freed.address)] = freed;
}

const struct freed_block *blocks_find_freed(const struct blocks *blocks, uint64_t address)
{
    const struct freed_block *freed = blocks->freed ? &blocks->freed[freed_slot(address)] : NULL;

    return freed && freed->address == address ? freed : NULL;
}
