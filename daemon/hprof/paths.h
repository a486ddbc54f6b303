/* The path to an object in words, with its likely cause. */
#pragma once

#include "base/hot_table.h"
#include "hprof/lifecycle.h"
#include "hprof/threads.h"

/* A path that is too long to show keeps this many of its first steps. */
#define FIRST_STEPS 8

enum hold {
    HOLD_OTHER,
    HOLD_STATIC_FIELD,
    HOLD_INSTANCE_FIELD,
    HOLD_HANDLER_MESSAGE,
    HOLD_THREAD,
    HOLD_JNI_GLOBAL,
};

struct paths {
    const struct dump *dump;
    const struct graph *graph;
    struct thread_table threads;
    struct trail *trails;
    struct hot_table trail_of; /* from a route and an object to one more than the index */
};

/* One edge of the graph, or a root. */
struct reference {
    uint32_t holder; /* or IS_ROOT */
    uint32_t target;
    uint16_t slot;   /* for a root, its kind */
    uint32_t thread; /* a root's serial number */
};

/* One reference: `class`.`field`, or for an element of an array `class` alone. */
struct step {
    const char *class; /* NULL stands for the steps that were left out */
    const char *field;
    bool is_static;

    /* The rest is set only in a path. */
    uint32_t target;
    enum lifecycle lifecycle;   /* of the holder */
    enum lifecycle_state state; /* the same, or what its position on the path implies */
    bool is_suspect;            /* it lies between the last live object and the first leaking one */
    bool frees;                 /* clearing it alone frees the path's object */
};

struct blame {
    enum hold cause;
    struct step culprit; /* the static or instance field */
    const char *thread;  /* for HOLD_THREAD; may be NULL */
};

struct path {
    enum root_kind root;
    const char *thread; /* whose root it is; may be NULL */
    bool root_is_suspect, root_frees;
    struct blame blame;
    uint32_t length, omitted;
    struct step *steps;         /* for the caller to arrfree */
    enum lifecycle_state state; /* of the object itself */
    uint32_t first_leak;        /* the first holder that is reported as a leak, or NO_OBJECT */
    /* Its cause is a JNI global reference, but ROUTE_WITHOUT_JNI reaches the object too. */
    bool has_second;
};

struct step step_get(const struct dump *dump, uint32_t holder, unsigned slot);
/* For the caller to free. */
char *step_format_name(struct step step);
/* A hash of `text`, which may be NULL, that continues `shape`. */
uint64_t shape_append(uint64_t shape, const char *text);

/* It needs the index, which the rest does not. The rest needs the graph's final lifecycles. */
struct paths paths_prepare(struct dump *dump, const struct graph *graph);
void paths_clear(struct paths *paths);

/* These take an object that `route` reaches. Two have one shape if their paths differ only in an
 * index, or in how far they go along a list or a tree. */
uint64_t paths_shape(struct paths *paths, enum route route, uint32_t object);
struct path paths_get(struct paths *paths, enum route route, uint32_t object, size_t most_steps);

/* These take a reference whose holder ROUTE_LEAK reaches. `chain` is an stb_ds array of
 * such a reference and those that follow it, and the path ends with them. */
struct path paths_get_through(struct paths *paths, const struct reference *chain,
                              size_t most_steps);
struct blame paths_blame_reference(struct paths *paths, struct reference reference);
uint64_t paths_hash_reference(struct paths *paths, struct reference reference);
