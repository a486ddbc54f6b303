/* The references into each object that is not itself a source. The sources are the roots and the
 * objects that are expected to be alive. */
#pragma once

#include "hprof/paths.h"

struct holder_graph {
    const struct graph *graph;
    /* An edge is an index in the graph's targets, or `reference_count` plus one in `roots`. */
    uint32_t reference_count;
    struct dump_root *roots; /* an stb_ds array */
    /* The edges into object i are incoming[starts[i]] and on, up to incoming[starts[i + 1]]. */
    uint32_t *starts, *incoming;
};

/* It needs the graph's references and slots, and ROUTE_LEAK. */
struct holder_graph holder_graph_build(const struct dump *dump, const struct graph *graph,
                                       const struct thread_table *threads);
void holder_graph_clear(struct holder_graph *holders);

/* Returns an object, or IS_ROOT. */
uint32_t holder_graph_get_holder(const struct holder_graph *holders, uint32_t edge);
struct reference holder_graph_get_reference(const struct holder_graph *holders, uint32_t edge);
/* The edge by which ROUTE_LEAK reaches `object`. It becomes the first of the edges into `object`,
 * so a later call takes constant time. */
uint32_t holder_graph_find_route_edge(struct holder_graph *holders, uint32_t object);

/* Nobody can delete the JNI global reference of a Binder, so its own fields are what to clear. */
static inline bool holder_is_source(const struct graph *graph, uint32_t holder)
{
    return holder == IS_ROOT || lifecycle_get_state(graph, holder) == STATE_ALIVE ||
           graph->lifecycles[holder] == LIFECYCLE_REMOTE_BINDER;
}

/* Clearing a reference of a leaking object would only shrink the leak. */
static inline bool holder_is_clearable(const struct graph *graph, uint32_t holder)
{
    return holder == IS_ROOT || lifecycle_get_state(graph, holder) != STATE_LEAKING;
}
