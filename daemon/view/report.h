#pragma once

#include <stdio.h>

#include "model/suspects.h"

struct report_options {
    bool at_peak;      /* each process as it was at its own peak */
    bool all_stacks;   /* also those that hold nothing */
    size_t max_stacks; /* text only */
    size_t max_frames; /* text only */
    size_t max_parts;  /* text only: per region */
    /* Only for a trace file: */
    const struct study *study;
    const struct suspect *suspects;
};

void report_text(FILE *out, const struct model *model, const struct report_options *options);
/* For a question that leaves only holders to show. */
void report_answer_text(FILE *out, const struct report_options *options);
void report_heading(FILE *out, const struct model *model);
/* Its name, how it ended, `remark`, and its notes. */
void report_identity(FILE *out, const struct model_process *process, const char *remark);

/* Only the address space, and all of it. */
void report_space_text(FILE *out, const struct model *model, const struct report_options *options);
void report_json(FILE *out, const struct model *model, const struct report_options *options);

struct shown_process {
    const struct model *model;
    const struct model_process *process;
};

/* The same for a growable array of processes, which may come from several models. `whole` gives the
 * figures of the trace as such. */
void report_json_of(FILE *out, const struct model *whole, const struct shown_process *processes,
                    const struct report_options *options);
