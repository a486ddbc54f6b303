/* The mappings that the kernel refused a process. */
#pragma once

#include "ledger/journal.h"
#include "space/room.h"

/* Past this many distinct ones per process, a further size from a stack counts under size 0. */
#define MAX_DISTINCT_REFUSALS 4096

/* All zeroes is an empty list. */
struct refusals {
    struct refusal {
        struct refusal_key {
            uint64_t stack, size;
        } key;
        struct refusal_record record; /* its count is of those not yet written */
        uint64_t used;
        bool is_explained;
    } *list;
    bool has_news;
    uint64_t
        last_without_gap; /* the size of the last that would have fitted but for fragmentation */
};

/* Returns it, for the caller to fill in if its `record.process` is still 0. */
struct refusal *refusals_count(struct refusals *refusals, uint32_t stack, uint64_t size);
/* A limit may have been set just before, so reasons are given by a snapshot from afterwards: one
 * that is later than `as_of`, in the journal's time, waits for the next. */
void refusals_write(struct refusals *refusals, struct journal *journal, const struct limits *limits,
                    const struct room *room, uint64_t as_of);
void refusals_clear(struct refusals *refusals);
