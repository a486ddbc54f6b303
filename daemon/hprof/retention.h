/* What each reachable object retains: itself and all that it dominates, native memory included. */
#pragma once

#include "hprof/dominators.h"
#include "hprof/natives.h"

struct retention {
    /* By object. In the order of `ranks` an object is followed by what it retains. */
    uint64_t *bytes;
    uint32_t *counts;
    uint32_t *ranks;
    struct native_before {
        uint32_t rank;
        uint64_t bytes; /* of this rank and all before */
    } *natives;
};

/* Drops the graph's references. The objects where over 1% of the heap gathers go in `largest`. */
struct retention retention_find(struct graph *graph, const struct dump *dump,
                                const struct native_size *natives, uint32_t **largest);
void retention_clear(struct retention *retention);
/* The native part of what the object retains. */
uint64_t retention_native_bytes(const struct retention *retention, uint32_t object);

static inline bool retention_includes(const struct retention *retention, uint32_t holder,
                                      uint32_t object)
{
    return retention->ranks[object] - retention->ranks[holder] < retention->counts[holder];
}
