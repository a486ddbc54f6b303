/* Walks a copied stack by cached rules. */
#pragma once

#include "ledger/stack_table.h"
#include "unwind/code_map.h"
#include "unwind/rule.h"

struct unwinder;

struct unwind_job {
    struct registers registers; /* afterwards, sp is that of the last frame reached */
    struct stack_copy stack;
    /* The true return addresses of calls whose return probes have overwritten them. */
    const struct return_point *hidden_returns;
    size_t hidden_count;
    /* Where the first frame returns to, if its probe knows; it then needs no unwind table. */
    struct return_point first_return;
    uint32_t max_depth;
    bool met_unknown_code; /* the JIT's or a dex file's, perhaps */
};

struct unwinder *unwinder_new(struct stack_table *stacks);
void unwinder_free(struct unwinder *unwinder);

void unwind(struct unwinder *unwinder, struct code_map *code, struct unwind_job *job,
            struct backtrace *backtrace);
