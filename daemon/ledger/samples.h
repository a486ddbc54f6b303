/* One process's native heap as the sampler reports it. Each sample stands for the blocks that were
 * passed over, so the totals are unbiased estimates. */
#pragma once

#include "ledger/accounts.h"
#include "ledger/blocks.h"

struct samples;

/* A thread's last sampled block to be freed, in case its realloc fails. */
struct last_sample {
    uint64_t address;
    struct block block;
};

struct samples *samples_new(struct journal *journal, uint32_t process, uint64_t interval);
void samples_free(struct samples *samples);
struct accounts *samples_accounts(struct samples *samples);

/* An `address` of 0 is a call that failed. */
void samples_add(struct samples *samples, uint64_t address, uint64_t size, uint32_t account,
                 uint64_t time_ns);
/* One from before we came. It gives way to any event about the same address. */
void samples_add_earlier(struct samples *samples, uint64_t address, uint64_t size,
                         uint64_t time_ns);
void samples_remove(struct samples *samples, uint64_t address, struct last_sample *last);
void samples_restore(struct samples *samples, uint64_t address, struct last_sample *last,
                     uint64_t time_ns);
