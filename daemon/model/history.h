/* What a model has been through, gathered in the one pass that builds it. It thins as the trace
 * goes on, so that its size depends on the number of stacks and not on the time. */
#pragma once

#include "model/figures.h"

struct history_point {
    uint64_t time;
    struct figures figures;
    struct amount allocated, freed; /* on the native heap */
    enum risk risk;
};

struct history_picture {
    uint64_t time;
    char *cells;
};

struct process_history {
    struct history_point *points;
    struct history_picture *pictures; /* at the checkpoints, when it had changed */
    bool is_touched, has_new_picture;
};

/* With only the first four set it is empty. */
struct history {
    size_t most_checkpoints; /* there are at least half as many, unless they are very large */
    bool has_points;
    bool has_turnover; /* else an account is in a checkpoint only if what it holds has changed */
    uint64_t since;    /* UINT64_MAX for no `earlier` */

    struct totals *earlier; /* each account's at `since`, if it was there by then */
    bool has_passed_since;
    /* The last is the end. Each has the totals so far of the accounts that had changed. */
    struct checkpoint {
        uint64_t time;
        uint8_t *counts; /* records, by account */
    } *checkpoints;
    struct process_history *processes;

    uint64_t spacing, point_spacing;
    size_t point_count;
    bool *is_changed; /* by account */
    uint32_t *touched;
};

/* Call it with each record before the model takes that in, and with NULL at the end. */
void history_observe(struct history *history, const struct model *model,
                     const struct record *record);
void history_clear(struct history *history);
/* Never NULL. */
const struct process_history *history_of(const struct history *history,
                                         const struct model_process *process);
/* Reads the checkpoint's record at `*at`, which starts as NULL. Returns false at its end. */
bool checkpoint_next(const struct checkpoint *checkpoint, const uint8_t **at,
                     struct counts_record *counts);
