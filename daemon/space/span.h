/* Tests on spans, for the code that classifies a nameless mapping by its layout. */
#pragma once

#include <sys/mman.h>

#include "base/units.h"
#include "space/snapshot.h"

#define MAX_GUARD_SIZE (64 * KIB)
#define READ_WRITE (PROT_READ | PROT_WRITE)

static inline uint64_t get_span_size(const struct span *span)
{
    return span->end - span->start;
}

static inline bool are_adjacent(const struct span *low, const struct span *high)
{
    return low->end == high->start;
}

static inline bool is_unclassified(const struct span *span, int protection)
{
    return span->is_nameless && span->region == REGION_OTHER && span->protection == protection;
}

static inline void classify_span(struct span *span, enum region region, const char *label)
{
    span->region = region;
    span->label = label;
}
