#include "ledger/samples.h"

#include <math.h>

#include "base/containers.h"

/* A block's size is kept doubled, with in its low bit whether its count was rounded up. */
struct samples {
    struct journal *journal;
    struct accounts *accounts;
    struct blocks blocks;
    uint64_t interval;
    uint64_t random;
};

struct samples *samples_new(struct journal *journal, uint32_t process, uint64_t interval)
{
    struct samples *samples = NEW(struct samples);

    *samples = (struct samples){.journal = journal,
                                .accounts = accounts_new(journal, process, KIND_NATIVE),
                                .interval = interval,
                                .random = journal->start_ns};
    return samples;
}

void samples_free(struct samples *samples)
{
    if (!samples)
        return;
    accounts_free(samples->accounts);
    blocks_clear(&samples->blocks);
    free(samples);
}

struct accounts *samples_accounts(struct samples *samples)
{
    return samples->accounts;
}

/* One over the chance that a block of this size is sampled. */
static double blocks_per_sample(const struct samples *samples, uint64_t size)
{
    return samples->interval > 1 ? -1 / expm1(-(double)(size ?: 1) / (double)samples->interval) : 1;
}

static struct amount weight_of(const struct samples *samples, struct block block)
{
    uint64_t size = block.size / 2;
    double count = blocks_per_sample(samples, size);

    return (struct amount){(uint64_t)llround((double)size * count),
                           (uint64_t)count + block.size % 2};
}

static void forget(struct samples *samples, struct block block)
{
    if (block.account)
        accounts_remove(samples->accounts, block.account, weight_of(samples, block));
}

static bool put(struct samples *samples, uint64_t address, struct block block)
{
    struct block replaced;
    bool is_kept = blocks_put(&samples->blocks, address, block, &replaced);

    /* Handed out twice, so it was freed by some function that the sampler does not stand in for. */
    forget(samples, replaced);
    samples->journal->lost_events +=
        !is_kept || (replaced.account &&
                     !accounts_is_row(samples->accounts, replaced.account, ROW_BEFORE_RECORDING));
    return is_kept;
}

void samples_add(struct samples *samples, uint64_t address, uint64_t size, uint32_t account,
                 uint64_t time_ns)
{
    if (!address)
        return accounts_fail(samples->accounts, account,
                             size >= PTRDIFF_MAX ? FAILURE_TOO_BIG : FAILURE_OUT_OF_MEMORY, size);
    double count = blocks_per_sample(samples, size),
           chance = (double)(hot_hash(++samples->random) >> 11) / (double)(1ULL << 53);
    struct block block = {2 * size + (chance < count - floor(count)), account};

    if (put(samples, address, block))
        accounts_add(samples->accounts, account, weight_of(samples, block), time_ns);
}

void samples_add_earlier(struct samples *samples, uint64_t address, uint64_t size, uint64_t time_ns)
{
    if (address && !blocks_has(&samples->blocks, address))
        samples_add(samples, address, size, accounts_row(samples->accounts, ROW_BEFORE_RECORDING),
                    time_ns);
}

void samples_remove(struct samples *samples, uint64_t address, struct last_sample *last)
{
    *last = (struct last_sample){address, blocks_take(&samples->blocks, address)};
    forget(samples, last->block);
}

/* Totals only ever grow, so this counts as a free and an allocation. */
void samples_restore(struct samples *samples, uint64_t address, struct last_sample *last,
                     uint64_t time_ns)
{
    if (last->address == address && last->block.account && put(samples, address, last->block))
        accounts_add(samples->accounts, last->block.account, weight_of(samples, last->block),
                     time_ns);
    *last = (struct last_sample){0};
}
