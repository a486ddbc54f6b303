/* The strong references between a dump's objects, and the shortest path to each from a root. */
#pragma once

#include "hprof/dump.h"

#define SIZE_UNIT 8

/* As a `parent`. */
#define UNREACHED NO_OBJECT
#define IS_ROOT (NO_OBJECT - 1)

/* A slot is a place in the holder's layout, or for a class in its statics; or one of these. */
enum {
    SLOT_ELEMENT = 0xfffd,
    SLOT_CLASS,   /* from an object to its class */
    SLOT_DEFINED, /* from a loader to a class of its own */
};

/* The shortest paths from some of the roots, by object. */
struct routes {
    uint32_t *parents; /* its holder */
    uint16_t *ways;    /* that one's slot; for a root, its kind */
};

enum route {
    ROUTE_SHORTEST,
    ROUTE_WITHOUT_JNI, /* as if every JNI global reference had been deleted */
    ROUTE_LEAK,        /* see leak_route.h; it is missing unless there is something to explain */
    ROUTE_COUNT,
};

struct graph {
    uint32_t count;
    uint32_t *sizes; /* in SIZE_UNIT */
    /* Object i refers to targets[starts[i]] and on, up to targets[starts[i + 1]]. */
    uint32_t *starts, *targets;
    uint16_t *slots; /* beside the targets, until the routes have been found */
    uint64_t dangling;
    uint8_t *lifecycles; /* see lifecycle.h */
    struct routes routes[ROUTE_COUNT];
};

/* A breadth-first search that fills in one route. */
struct route_search {
    const struct graph *graph;
    struct routes routes;
    uint32_t *queue; /* every object that it has reached, in order */
    uint32_t queued_count;
};

struct route_search route_search_begin(struct graph *graph, enum route route);
/* Does nothing if `object` has been reached. */
void route_search_add(struct route_search *search, uint32_t object, uint32_t holder, unsigned way);
void route_search_expand(struct route_search *search, uint32_t holder);
void route_search_end(struct route_search *search);

/* The second pass over the file. See dump_has_failed(). */
void graph_link(struct graph *graph, struct dump *dump);
void graph_find_routes(struct graph *graph, const struct dump *dump, enum route route);
void graph_drop_slots(struct graph *graph);
void graph_drop_references(struct graph *graph);
void graph_clear(struct graph *graph);

static inline bool graph_reaches_by(const struct graph *graph, enum route route, uint32_t object)
{
    return graph->routes[route].parents[object] != UNREACHED;
}

static inline bool graph_reaches(const struct graph *graph, uint32_t object)
{
    return graph_reaches_by(graph, ROUTE_SHORTEST, object);
}

static inline uint64_t graph_size(const struct graph *graph, uint32_t object)
{
    return (uint64_t)graph->sizes[object] * SIZE_UNIT;
}
