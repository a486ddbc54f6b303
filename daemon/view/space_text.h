/* A process's address space, for people. */
#pragma once

#include "view/report.h"

/* The risk, the figures behind it and the likely cause. */
void print_space_verdict(FILE *out, const struct model_process *process);
void print_space_regions(FILE *out, const struct model_process *process, size_t max_parts);
void print_space_picture(FILE *out, const struct model_process *process);
/* The regions with the gaps, then the picture. */
void print_space_contents(FILE *out, const struct model_process *process, size_t max_parts);
void print_space_events(FILE *out, const struct model *model, const struct model_process *process,
                        const struct report_options *options);

/* "WARNING: the largest gap is small; about 20 s left at this rate". For the caller to free. */
char *describe_risk(const struct risk_record *risk);
/* "CRITICAL for address space; WARNING for memory, threads", or "". For the caller to free. */
char *describe_levels(const uint8_t risks[SUBJECT_COUNT], enum subject first);
/* Memory and descriptors, if the daemon read them. */
void print_vitals(FILE *out, const struct model_process *process);
