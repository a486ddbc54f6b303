/* An account's running totals, and its share of the process's peak.
 *
 * Copying every account at each new peak would be quadratic. Instead peaks are numbered, and an
 * account notes what it held just before its first change after each. */
#pragma once

#include <stdint.h>

struct amount {
    uint64_t bytes;
    uint64_t count;
};

struct totals {
    struct amount added;
    struct amount removed;
    struct amount peak_share;
    uint64_t peak_number; /* of the peak that peak_share belongs to */
};

static inline void amount_add(struct amount *sum, struct amount more)
{
    sum->bytes += more.bytes;
    sum->count += more.count;
}

static inline struct amount totals_live(const struct totals *totals)
{
    return (struct amount){totals->added.bytes - totals->removed.bytes,
                           totals->added.count - totals->removed.count};
}

static inline struct amount totals_at_peak(const struct totals *totals, uint64_t peak_number)
{
    return totals->peak_number == peak_number ? totals->peak_share : totals_live(totals);
}

static inline void totals_change(struct totals *totals, uint64_t peak_number, struct amount added,
                                 struct amount removed)
{
    totals->peak_share = totals_at_peak(totals, peak_number);
    totals->peak_number = peak_number;
    amount_add(&totals->added, added);
    amount_add(&totals->removed, removed);
}
