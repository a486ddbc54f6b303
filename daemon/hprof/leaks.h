/* Android's objects whose life is over, so that whatever still holds one leaks it. */
#pragma once

#include "base/suppressions.h"
#include "hprof/holder_search.h"
#include "hprof/holding.h"

struct leak {
    uint32_t object;
    struct cut cut;
};

struct suppressed_object {
    uint32_t object;
    struct suppression *suppression;
};

struct leak_set {
    struct leak *leaks; /* by object */
    /* Those that only transient roots hold, and those that nothing does. Neither is in `leaks`. */
    uint32_t transient_count, unreachable_count;
    struct suppressed_object *suppressed;
    struct retained suppressed_retained;
};

/* These two need the graph's references and slots, and its lifecycles. `suppressions` may be NULL.
 * The first also puts the leaks in `holding`; the second takes what is suppressed out of it. */
void leaks_find(struct leak_set *set, struct holding *holding, struct dump *dump,
                struct graph *graph, const struct thread_table *threads,
                const struct suppression_list *suppressions);
void leaks_suppress(struct leak_set *set, struct holding *holding, struct dump *dump,
                    struct graph *graph, const struct thread_table *threads,
                    const struct suppression_list *suppressions);
/* Adds what was suppressed to the counts of each suppression. */
void leaks_count_suppressed(struct leak_set *set, const struct retention *retention);
void leaks_clear(struct leak_set *set);

/* NULL if `object` is not in the set. */
const struct leak *leaks_get(const struct leak_set *set, uint32_t object);
/* Its path by ROUTE_LEAK, with the cause and the marks that its cut gives. */
struct path leak_get_path(const struct leak *leak, struct paths *paths, size_t most_steps);
/* For holding_group_by(), with a leak_set: leaks of one shape have the same path and cut. */
uint64_t leaks_compute_shape(struct paths *paths, uint32_t object, const void *set);
