/* What a trace comes to, in plain words: what is running out, when, and who is to blame. */
#pragma once

#include "model/suspects.h"

struct verdict {
    enum risk risk;
    const struct model_process *process; /* NULL if the trace has none */
    char *headline;
    char *detail;
    char *blame; /* what the stack has done; NULL if there is no stack */
    enum kind kind;
    uint32_t stack;
    enum row row;
};

struct verdict verdict_of(const struct study *study, const struct suspect *suspects);
void verdict_clear(struct verdict *verdict);
/* "grows by 1.0 MiB a minute, and holds 3.0 MiB in 30 blocks", for the caller to free. */
char *describe_suspect(const struct suspect *suspect);
/* Why the figures are not the whole truth, a sentence each. Free them, and arrfree the array. */
char **describe_gaps(const struct model *model);
