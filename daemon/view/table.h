/* A row per process: its columns, their order, and the table for a pipe. */
#pragma once

#include <stdio.h>

#include "model/figures.h"

enum column {
    COLUMN_PID,
    COLUMN_NAME,
    COLUMN_BITS,
    COLUMN_SPACE,
    COLUMN_GAP,
    COLUMN_NATIVE,
    COLUMN_JAVA,
    COLUMN_BITMAPS,
    COLUMN_JNI,
    COLUMN_THREADS,
    COLUMN_ANONYMOUS,
    COLUMN_SWAPPED,
    COLUMN_DESCRIPTORS,
    COLUMN_TREND,
    COLUMN_RISK,
    COLUMN_LEFT,
    COLUMN_COUNT,
};

struct column_style {
    const char *title;
    int width;
};

/* A width of 0 leaves the column out. The name's is the least that it needs. */
struct column_style column_style(enum column column, bool is_wide);
/* What the column holds, in a few words. */
const char *column_meaning(enum column column);
/* Any cell but the name. It has no spaces. */
struct label table_cell(const struct summary *summary, enum column column, bool is_wide);
/* From 0 to 1; negative if it was not measured, or the limit is too vast to matter. */
double table_share_used(const struct summary *summary);
/* Names and pids go up, and all else starts with what is worst. */
void table_sort(struct summary *summaries, enum column column, bool is_reversed);
void table_print(FILE *out, const struct summary *summaries);
