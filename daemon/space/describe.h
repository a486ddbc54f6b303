/* Writes an address space down as records, for `va` and for the recorder alike. */
#pragma once

#include "space/cause.h"

struct description {
    uint64_t process;
    uint64_t flags;
    const struct snapshot *snapshot; /* for the limits and the threads */
    const struct span *spans;
    const struct room *room;
    struct symptoms symptoms;
    uint64_t ms_left_plus_1;
    size_t parts_per_region;
    bool may_lack_mappings;
};

/* Appends to a growable array of bytes. */
void describe_space(uint8_t **records, const struct description *description);
