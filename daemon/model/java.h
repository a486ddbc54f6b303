/* What a process's records say of ART and of bitmaps, added up. */
#pragma once

#include "model/model.h"

struct bitmap_group {
    const struct bitmap_record *example;
    uint64_t count;
};

struct java_summary {
    const struct runtime_record *runtime;            /* NULL if nothing of this was measured */
    const struct collection_record *last_collection; /* may be NULL */
    struct amount stored[STORAGE_COUNT];
    bool is_measured[STORAGE_COUNT];
    bool has_bitmaps; /* any storage is measured */
    bool bitmaps_are_lower_bound;
    const struct record **bitmaps;   /* largest first */
    struct bitmap_group *groups;     /* of equal size from one stack, most bytes first */
    const struct record **dex_files; /* these two oldest first */
    const struct record **errors;
};

struct java_summary java_summary_of(const struct model_process *process);
/* The same without its lists and sums, so it is quick and needs no freeing. */
struct java_summary java_outline_of(const struct model_process *process);
void java_summary_free(struct java_summary *summary);

static inline bool java_measures(const struct java_summary *summary, enum measure measure)
{
    return summary->runtime && summary->runtime->measured & measure;
}

static inline bool java_is_late(const struct java_summary *summary, unsigned measures)
{
    return summary->runtime && summary->runtime->late & summary->runtime->measured & measures;
}

struct reference_count {
    uint64_t count;
    bool is_measured;
    bool is_lower_bound;
    bool knows_only_creators; /* its accounts hold what was created, not what is live */
};

/* `kind` is one of the two of JNI references. */
struct reference_count java_references(const struct model_process *process, enum kind kind);

struct relief {
    uint64_t bytes; /* that moving the pixels to native memory would free; 0 if they are not the
                       pressure */
    bool has_room;  /* in the address space, without a warning there */
};

struct relief java_relief(const struct java_summary *summary, const struct model_process *process);
