/* What the numbers in records are called, in JSON and in prose. */
#pragma once

#include "model/figures.h"

struct term {
    const char *key;
    const char *prose;
    const char *advice; /* what to do next, for some */
};

/* The prose is one of its things, and the advice a heading. */
extern const struct term kind_terms[KIND_COUNT];
extern const struct term failure_terms[FAILURE_REASON_COUNT];
extern const struct term heap_error_terms[HEAP_ERROR_KIND_COUNT];
extern const struct term ending_terms[ENDING_COUNT];
extern const struct term region_terms[REGION_COUNT];
extern const struct term risk_terms[RISK_COUNT];
extern const struct term risk_reason_terms[RISK_REASON_COUNT];
extern const struct term cause_terms[CAUSE_COUNT];
extern const struct term refusal_terms[REFUSAL_REASON_COUNT];
extern const struct term row_terms[ROW_COUNT];
/* The prose follows an amount, and the advice is a plain name. */
extern const struct term subject_terms[SUBJECT_COUNT];
extern const struct term storage_terms[STORAGE_COUNT];
extern const struct term oom_terms[OOM_VERDICT_COUNT];
/* By the number of the measure's bit. */
extern const struct term measure_terms[];
/* The key is also the metric's name, and the advice its help. */
extern const struct term figure_terms[FIGURE_COUNT];

bool figure_is_size(enum figure figure);
struct label format_figure(enum figure figure, uint64_t value);
