/* What grew between two dumps. The collector moves objects, so ids say nothing: dumps are compared
 * by class, and by the shape of their dominator trees. */
#pragma once

#include "hprof/analysis.h"

enum heap_total {
    TOTAL_REACHABLE_OBJECTS,
    TOTAL_REACHABLE_BYTES,
    TOTAL_NATIVE_BYTES,
    TOTAL_JNI_GLOBALS,
    TOTAL_BITMAPS,
    TOTAL_SUBJECTS, /* the leaks, or the instances of the class that was asked for */
    TOTAL_COUNT,
};

/* The objects that have the same classes and fields above them in the dominator tree. */
struct tree_position {
    uint64_t key;
    uint32_t parent; /* an index in `positions` */
    uint32_t object_count;
    uint64_t own_bytes, retained_bytes;
};

/* The objects of one position whose shortest paths have the same classes and fields. Objects with
 * several holders share a position though their paths differ, and only some of those paths grow. */
struct path_group {
    uint64_t key;
    uint32_t position; /* an index in `positions` */
    uint32_t example;  /* the object that retains most */
    uint64_t retained_bytes;
};

/* All of an analysis that a comparison needs, so that only one dump is in memory at a time. */
struct heap_summary {
    char *name, *problem; /* of the dump; `problem` may be NULL */
    bool is_android, lacks_objects;
    uint64_t time_ms; /* since 1970; 0 if it is not known */
    uint64_t totals[TOTAL_COUNT];
    struct class_count {
        char *key;
        struct headcount value; /* of reachable objects */
    } *classes;
    struct tree_position *positions;  /* the first stands for the roots; each follows its parent */
    struct hot_table position_by_key; /* to the index */
    struct path_group *path_groups;   /* the first is all zeroes */
    struct hot_table path_group_by_key; /* to the index */
};

struct class_growth {
    const char *name;
    struct headcount before, after;
};

struct holder_growth {
    uint32_t example; /* in the later dump */
    uint32_t count_before, count_after;
    uint64_t bytes_before, bytes_after;
};

struct heap_growth {
    const struct heap_summary *before, *after;
    /* Both have the largest increase in bytes first. */
    struct class_growth *classes; /* all that changed */
    struct holder_growth *holders;
};

/* Returns NULL after a message. */
struct heap_summary *heap_summary_new(const struct analysis *analysis);
void heap_summary_free(struct heap_summary *summary);

/* The result refers to both summaries. */
struct heap_growth heap_growth_compute(const struct heap_summary *before,
                                       const struct heap_summary *after);
void heap_growth_clear(struct heap_growth *growth);

static inline int64_t heap_growth_subtract(uint64_t after, uint64_t before)
{
    return (int64_t)(after - before);
}
