/* A trace in other programs' formats. Each writes to `out`, whose errors the caller checks. */
#pragma once

#include <stdio.h>

#include "model/study.h"

enum weight {
    WEIGHT_LIVE_BYTES,
    WEIGHT_LIVE_COUNT,
    WEIGHT_ALLOCATED_BYTES,
    WEIGHT_ALLOCS,
    WEIGHT_COUNT
};

struct export_job {
    FILE *out;
    const struct study *study;
    /* For the formats that hold one kind at one moment: */
    enum kind kind;
    enum weight weight;
};

void export_folded(const struct export_job *job);
void export_pprof(const struct export_job *job);
void export_csv(const struct export_job *job);
void export_perfetto(const struct export_job *job);
void export_html(const struct export_job *job);
