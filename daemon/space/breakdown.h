/* What an address space is used for, in parts that add up. */
#pragma once

#include "space/snapshot.h"

struct part {
    const char *label;
    struct part_record record;
};

struct breakdown {
    struct region_record regions[REGION_COUNT];
    struct part *parts;           /* largest first */
    uint64_t largest_reservation; /* one mapping that has no access */
    uint64_t stack_mappings;
    /* What every process reserves as it starts, and is therefore never the cause of a risk. */
    uint64_t startup_reservations[REGION_COUNT];
};

struct breakdown breakdown_of(const struct span *spans, bool has_resident);
void breakdown_free(struct breakdown *breakdown);
