/* The question of --fail-if-grown. */
#pragma once

#include "model/study.h"

struct growth_found {
    enum kind kind;
    int64_t amount; /* bytes, or references */
    bool is_measured;
};

/* The kind that has grown most over the chosen processes. Kinds overlap, so they are not added. */
struct growth_found gate_most_grown(const struct study *study);
