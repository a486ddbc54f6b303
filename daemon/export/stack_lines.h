/* Every stack of the chosen processes and kinds, ready to be followed through the checkpoints. */
#pragma once

#include "model/call_tree.h"
#include "model/lines.h"
#include "model/study.h"

struct stack_lines {
    struct call_tree tree;
    struct lines lines;
    /* By line. Those of one process and kind stand together, and no two of them read the same. */
    struct stack_line {
        const struct model_process *process;
        enum kind kind;
        uint32_t node;
    } *list;
};

void stack_lines_init(struct stack_lines *all, const struct study *study);
void stack_lines_clear(struct stack_lines *all);
