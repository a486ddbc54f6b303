/* A trace, and the question that is put to it. */
#pragma once

#include <sys/types.h>

#include "model/history.h"
#include "model/holders.h"

#define NO_TIME UINT64_MAX

enum grouping {
    BY_STACK,
    BY_FUNCTION,
    BY_LIBRARY,
    BY_THREAD,
    GROUPING_COUNT
};

struct question {
    uint64_t at; /* or NO_TIME, as is the next */
    uint64_t since;
    bool at_peak;
    const char *base; /* another trace, to take away */
    /* Each of these, if there is one, leaves only what matches. */
    pid_t *pids;
    const char **names;
    const char **frames;
    unsigned kinds; /* a bit for each */
    enum grouping grouping;
    const char *symbols;
    const char *mapping;
    const char *base_mapping;
};

struct study {
    const struct question *question;
    const char *path;
    struct model *model;
    struct history history;
    struct study *base;
    uint32_t *partners;   /* for each process its number in the base, or 0 */
    bool *has_same_build; /* for each module: the other trace has it too */
};

/* `history` says what to gather. Returns NULL after a message. */
struct study *study_new(const char *path, const struct question *question, struct history history);
void study_free(struct study *study);

static inline bool question_compares(const struct question *question)
{
    return question->since != NO_TIME || question->base;
}

/* Its holders are other than a plain report's. */
static inline bool question_reshapes(const struct question *question)
{
    return question_compares(question) || question->frames || question->grouping;
}

bool study_is_complete(const struct study *study);
bool study_has_process(const struct study *study, const struct model_process *process);
bool study_has_kind(const struct study *study, const struct model_process *process, enum kind kind);
bool study_has_stack(const struct study *study, uint32_t stack, enum row row, enum kind kind);
/* In a comparison what they hold is the difference, which may be below 0 as a signed number. */
struct holders study_holders(const struct study *study, const struct model_process *process,
                             enum kind kind);

#define study_for_each_process(process, study)       \
    model_for_each_process (process, (study)->model) \
        if (study_has_process(study, process))
