/* The state that a trace's records add up to. The live view and the report both read this.
 *
 * Arrays are indexed by the numbers in records, so element 0 of each is a blank. */
#pragma once

#include "ledger/totals.h"
#include "model/levels.h"
#include "trace/record.h"

#define MODEL_COLLECTIONS 1000
#define MODEL_MAX_STACK_DEPTH 4096

struct model_module {
    char *path;
    char *build_id;
    bool is_java;
};

struct model_frame {
    struct frame_record record;
    uint32_t first_symbol; /* its functions, from the innermost inlined one outwards */
    uint32_t symbol_count;
};

struct model_stack {
    uint32_t frame;
    uint32_t caller;
    uint32_t depth;
};

struct model_account {
    struct account_record record;
    struct totals totals;
    uint64_t stack_peak_bytes;
};

/* A process's accounts of one kind. */
struct model_book {
    uint32_t *accounts;
    struct totals totals;
    struct peak_record peak;
    uint64_t peak_number;
    struct {
        uint64_t key;
        struct failure_record value;
    } *failures;
};

/* Lists of records that a process keeps as they came, with copies of their texts. */
enum kept {
    KEPT_ALLOCATORS,
    KEPT_NOTES,
    KEPT_HEAP_ERRORS,
    KEPT_SPACE, /* the latest space record, then its details */
    KEPT_RISKS,
    KEPT_RUNTIME,     /* the latest */
    KEPT_COLLECTIONS, /* at least the last `collections_kept` */
    KEPT_COUNT,
};

struct model_process {
    struct process_record record;
    char *name;
    struct model_book books[KIND_COUNT];
    struct record *kept[KEPT_COUNT];
    /* These three have a `process` only if the daemon wrote them. */
    struct vitals_record vitals;
    struct outlook_record outlook;
    struct tracing_record tracing;
    struct level *levels; /* of address space at 32 bits, else of memory */
    uint8_t risks[SUBJECT_COUNT];
    uint64_t unsized_bitmaps;
    uint64_t first_oom; /* its id among the items */
    /* Live bitmaps, open dex files and OutOfMemoryErrors, by id. They begin as a bitmap does. */
    struct {
        uint64_t key;
        struct record value;
    } *items;
    struct {
        struct refusal_id {
            uint64_t stack, size;
        } key;
        struct refusal_record value;
    } *refusals;
};

struct model {
    struct session_record session;
    char *kernel;
    char *machine;
    struct tick_record tick; /* the latest that was applied */
    bool ended;              /* the recorder closed the trace */
    bool totals_spoiled;     /* by something that a note explains */

    /* Later ticks only bring names. */
    uint64_t time_limit;
    bool past_limit;
    size_t collections_kept;

    struct model_module *modules;
    struct model_frame *frames;
    struct model_stack *stacks;
    char **names;
    struct symbol_record *symbols;
    char **threads;
    struct model_account *accounts;
    struct model_process *processes;
};

struct model *model_new(void);
void model_free(struct model *model);

/* Returns false at a record that cannot be decoded or refers to nothing. Unknown types are
 * skipped. */
bool model_apply(struct model *model, const uint8_t *records, size_t size);

bool model_apply_record(struct model *model, const struct record *record);
/* Whether a record of this type only says what frames are, and so may come at any time. */
bool model_is_naming(enum record_type type);
/* NULL if the address space was not measured. */
const struct space_record *model_space(const struct model_process *process);

/* False once the probes on references have been removed: their stacks are then stale. */
bool model_has_kind(const struct model_process *process, enum kind kind);
/* Whether accounts of this kind were kept at all. */
bool model_measures(const struct model_process *process, enum kind kind);
/* NULL if it has thrown none. */
const struct record *model_first_oom(const struct model_process *process);
/* The highest of any subject, now. */
enum risk model_risk(const struct model_process *process);
/* From `time` to the moment that is shown, or to the process's end. */
uint64_t model_age(const struct model *model, const struct model_process *process, uint64_t time);

/* Nothing was cut off, lost or missed. */
bool model_is_complete(const struct model *model);

#define model_for_each_process(process, model)  \
    for (auto process = (model)->processes + 1; \
         process < (model)->processes + arrlen((model)->processes); process++)
