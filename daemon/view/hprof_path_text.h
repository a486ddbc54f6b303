/* Paths through a heap dump, for people. */
#pragma once

#include <stdio.h>

#include "hprof/analysis.h"

#define NOTE_INDENT "       "

struct path_printer {
    FILE *out;
    struct analysis *analysis;
    size_t max_steps;
};

enum path_detail {
    PATH_PLAIN,
    PATH_WITH_CAUSE,
    PATH_WITH_STATES, /* and the cause */
};

void hprof_print_path(const struct path_printer *printer, uint32_t object, enum path_detail detail);
/* The path with each object's state, and which references to clear. */
void hprof_print_leak(const struct path_printer *printer, const struct leak *leak);
