/* Counts: of the whole dump, of each heap and class, and of what JNI global references pin. */
#pragma once

#include "hprof/holding.h"

struct headcount {
    uint64_t objects, bytes;
};

/* Classes of one name share a row. */
struct class_row {
    const char *name;
    struct headcount all, reachable;
    uint64_t jni_references;
    /* Those that no other root reaches, and what they retain. */
    struct headcount pinned;
};

struct census {
    uint64_t classes;
    /* A class is no object here, but its bytes count. */
    struct headcount all, reachable, heaps[HEAP_KIND_COUNT];
    bool has_natives;
    uint64_t native_bytes;  /* of reachable objects */
    uint64_t pinned_bytes;  /* that only JNI global references reach */
    struct class_row *rows; /* the most reachable bytes first */
    struct class_row *pins; /* the rows with JNI references, the most pinned bytes first */
};

struct census census_take(const struct dump *dump, const struct graph *graph,
                          const struct retention *retention, const struct native_size *natives);
void census_clear(struct census *census);

#define CONTENT_CLASSES 3

/* The classes that most of a group's retained bytes belong to. One with no name ends the list. */
struct contents {
    struct class_row rows[CONTENT_CLASSES + 1];
};

/* For a holding of few objects. One for each group, for the caller to arrfree. */
struct contents *census_contents(const struct dump *dump, const struct graph *graph,
                                 const struct retention *retention, const struct holding *holding);
