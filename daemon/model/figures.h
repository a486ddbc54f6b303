/* A process at a glance: what a row of `top`, a metric and a point of its history show. */
#pragma once

#include "model/model.h"

enum figure {
    FIGURE_USED,
    FIGURE_LIMIT,
    FIGURE_GAP,
    FIGURE_MAPPINGS,
    FIGURE_RESIDENT,
    FIGURE_ANONYMOUS,
    FIGURE_SWAPPED,
    FIGURE_NATIVE, /* the accessible part of the native heap's mappings */
    FIGURE_TRACED, /* live blocks, while malloc is traced or sampled */
    FIGURE_JAVA,
    FIGURE_JAVA_LIMIT,
    FIGURE_BITMAPS,
    FIGURE_JNI_GLOBAL,
    FIGURE_JNI_WEAK,
    FIGURE_THREADS,
    FIGURE_DESCRIPTORS,
    FIGURE_COUNT,
};

struct figures {
    uint64_t value[FIGURE_COUNT];
    uint32_t measured; /* a bit for each */
    uint32_t lower_bounds;
    uint64_t traced_error; /* 0 unless FIGURE_TRACED is an estimate */
};

/* It holds no pointer, so the daemon sends it to `top` as it is. */
struct summary {
    uint64_t id; /* that its source knows it by */
    struct process_record record;
    struct figures figures;
    int64_t trend; /* in the last minute: of address space at 32 bits, else of memory */
    uint64_t ms_left_plus_1;
    uint8_t risks[SUBJECT_COUNT];
    uint8_t risk; /* the highest */
    uint8_t has_trend;
    uint8_t left_is_upper_bound;
    uint8_t is_incomplete;

    uint8_t spare[4];
    char name[256];
};

static inline bool figures_have(const struct figures *figures, enum figure figure)
{
    return figures->measured >> figure & 1;
}

static inline bool figures_is_lower_bound(const struct figures *figures, enum figure figure)
{
    return (figures->measured & figures->lower_bounds) >> figure & 1;
}

static inline void figures_set(struct figures *figures, enum figure figure, uint64_t value)
{
    figures->value[figure] = value;
    figures->measured |= 1U << figure;
}

void figures_set_vitals(struct figures *figures, const struct vitals_record *vitals);
struct figures figures_of(const struct model_process *process);
struct summary summary_of(const struct model *model, const struct model_process *process);
