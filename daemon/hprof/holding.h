/* A set of objects, grouped by how they are held. */
#pragma once

#include "hprof/paths.h"
#include "hprof/retention.h"

/* What the members of a set retain. One that another retains counts once. */
struct retained {
    uint64_t bytes, native_bytes;
};

struct held_group {
    uint32_t *members; /* the largest first */
    uint32_t count;
    struct retained retained;
    uint64_t weight; /* what groups are ordered by: the bytes retained, unless it is changed */
};

struct holding {
    uint32_t *objects; /* the reachable ones */
    uint32_t unreachable;
    struct retained retained;
    struct held_group *groups;
};

/* Sorts out the holding's `objects`, and fills in the rest. */
void holding_group(struct holding *holding, struct paths *paths, const struct retention *retention);
/* The same, where objects with equal results of `compute_shape` form a group. */
typedef uint64_t shape_function(struct paths *paths, uint32_t object, const void *context);
void holding_group_by(struct holding *holding, struct paths *paths,
                      const struct retention *retention, shape_function *compute_shape,
                      const void *context);
/* Reorders `objects`, which are reachable. */
struct retained holding_sum_retained(const struct retention *retention, uint32_t *objects,
                                     size_t count);
void holding_sort(struct holding *holding);
void holding_clear(struct holding *holding);
