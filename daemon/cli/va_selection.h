/* Chooses among the memory maps of a file, for `va`. */
#pragma once

#include "space/risk.h"
#include "space/saved_map.h"

/* A member that is 0 or NULL matches every map. */
struct map_filter {
    pid_t pid;
    const char *name_pattern;
    uint64_t number; /* the position in the file, from 1 */
    bool selects_all;
};

/* Returns the maps to show, most urgent first, as an array for the caller to arrfree, or NULL after
 * an error message. It lists the alternatives and the maps' warnings on standard error. */
const struct saved_map **select_saved_maps(const struct saved_file *file, const char *path,
                                           const struct map_filter *filter,
                                           const struct thresholds *thresholds);
