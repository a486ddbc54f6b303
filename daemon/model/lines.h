/* Plays a history's checkpoints back, with the accounts added up in lines of the caller's choosing.
 */
#pragma once

#include "model/history.h"

/* All zeroes is an empty set. Lines are numbered from 1. */
struct lines {
    struct line_totals {
        struct amount added, removed;
        bool is_changed;
    } *totals;
    uint32_t *changed; /* by the last step */
    struct line_account {
        uint32_t line; /* 0 if it is in none */
        struct amount added, removed;
    } *accounts;
};

void lines_clear(struct lines *lines);
void lines_assign(struct lines *lines, uint32_t account, uint32_t line);
void lines_step(struct lines *lines, const struct checkpoint *checkpoint);

static inline struct amount line_live(const struct line_totals *totals)
{
    return (struct amount){totals->added.bytes - totals->removed.bytes,
                           totals->added.count - totals->removed.count};
}
