/* Whether each object is expected to be alive, is leaking, or neither is known. */
#pragma once

#include "hprof/graph.h"

enum lifecycle_state {
    STATE_UNKNOWN,
    STATE_ALIVE,
    STATE_LEAKING,
};

/* What is known of an object. Each implies a state: see `lifecycle_terms`. */
enum lifecycle {
    LIFECYCLE_UNKNOWN,
    LIFECYCLE_REMOTE_BINDER,

    LIFECYCLE_CLASS,
    LIFECYCLE_RUNTIME_ROOT,
    LIFECYCLE_RUNNING_THREAD,
    LIFECYCLE_PENDING_MESSAGE,
    LIFECYCLE_SINGLETON,
    LIFECYCLE_NOT_DESTROYED,
    LIFECYCLE_ATTACHED,
    LIFECYCLE_RUNNING,

    LIFECYCLE_DESTROYED_ACTIVITY,
    LIFECYCLE_DETACHED_FRAGMENT,
    LIFECYCLE_STOPPED_SERVICE,
    LIFECYCLE_WATCHED_OBJECT,
    LIFECYCLE_ACTIVITY_PART,
    LIFECYCLE_DETACHED_VIEW,
    LIFECYCLE_DISPOSED,
    LIFECYCLE_HELD_BY_LEAK,
    LIFECYCLE_COUNT,
};

struct lifecycle_terms {
    enum lifecycle_state state;
    const char *description; /* NULL if the path makes it obvious */
    const char *leak_key;    /* NULL unless such an object is reported as a leak of its own */
};

extern const struct lifecycle_terms lifecycle_terms[LIFECYCLE_COUNT];

/* Fills in the graph's `lifecycles`. It needs the index. `doubt` is set, to a text for the caller
 * to free, if some objects could not be judged. */
void lifecycle_classify(struct graph *graph, const struct dump *dump, char **doubt);

static inline const struct lifecycle_terms *lifecycle_get(const struct graph *graph,
                                                          uint32_t object)
{
    return &lifecycle_terms[graph->lifecycles[object]];
}

static inline enum lifecycle_state lifecycle_get_state(const struct graph *graph, uint32_t object)
{
    return lifecycle_get(graph, object)->state;
}
