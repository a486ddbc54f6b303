#include "export/stack_lines.h"

#include "base/containers.h"
#include "base/progress.h"

static void add_book(struct stack_lines *all, const struct study *study,
                     const struct model_process *process, enum kind kind)
{
    struct {
        uint32_t key, value;
    } *line_of = NULL;

    array_for_each (id, process->books[kind].accounts) {
        const struct model_account *account = &study->model->accounts[*id];
        uint32_t stack = (uint32_t)account->record.stack;
        enum row row = (enum row)account->record.row;

        if (!account->totals.added.count || !study_has_stack(study, stack, row, kind))
            continue;
        uint32_t node = call_tree_add(&all->tree, study->model, stack, row, kind),
                 line = hmget(line_of, node);
        if (!line) {
            line = (uint32_t)arrlenu(all->list);
            arrput(all->list, ((struct stack_line){process, kind, node}));
            hmput(line_of, node, line);
        }
        lines_assign(&all->lines, *id, line);
        progress_show("naming stacks", *id, arrlenu(study->model->accounts));
    }
    hmfree(line_of);
}

void stack_lines_init(struct stack_lines *all, const struct study *study)
{
    *all = (struct stack_lines){0};
    call_tree_init(&all->tree);
    arrput(all->list, (struct stack_line){0});
    study_for_each_process (process, study) {
        for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
            if (study_has_kind(study, process, kind))
                add_book(all, study, process, kind);
        }
    }
}

void stack_lines_clear(struct stack_lines *all)
{
    call_tree_clear(&all->tree);
    lines_clear(&all->lines);
    arrfree(all->list);
}
