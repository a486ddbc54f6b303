/* Ranks stacks by sustained growth, so that a steady leak stands above a cache that has filled. */
#pragma once

#include "model/study.h"

#define SUSPECT_CHECKPOINTS 64

struct suspect {
    uint32_t process;
    enum kind kind;
    uint32_t stack;
    struct amount held;
    uint64_t error;        /* of the bytes that it holds, if those are estimated */
    double per_second;     /* bytes, or references */
    bool is_still_growing; /* else it grew for most of the time, and then levelled off */
};

/* By process, and then the likeliest first. For the caller to arrfree. */
struct suspect *suspects_of(const struct study *study);
/* The first of one process's, and in `count` how many it has. */
const struct suspect *suspects_in(const struct suspect *suspects,
                                  const struct model_process *process, size_t *count);
