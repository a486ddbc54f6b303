#pragma once

#include "space/breakdown.h"
#include "space/risk.h"

struct symptoms {
    struct assessment assessment;
    bool is_running_out;   /* there is a forecast */
    uint64_t refused_size; /* of the last request that found no gap although it was free */
    /* Each region's size when we first looked, so that what has grown is blamed. May be NULL. */
    const uint64_t *first_sizes;
};

/* The likeliest reason for the trouble, or CAUSE_NONE if there is no trouble. */
enum cause likely_cause(const struct room *room, const struct breakdown *breakdown,
                        const struct symptoms *symptoms);
