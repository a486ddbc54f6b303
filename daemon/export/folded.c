/* A line for each stack, outermost frame first, as flame graph tools take them. */
#include <inttypes.h>

#include "base/containers.h"
#include "base/progress.h"
#include "export/export.h"
#include "model/call_tree.h"
#include "model/estimates.h"

static int64_t weight_of(const struct holder *holder, enum weight weight)
{
    const uint64_t weights[WEIGHT_COUNT] = {holder->held.bytes, holder->held.count,
                                            holder->added.bytes, holder->added.count};

    return (int64_t)weights[weight];
}

static void append_name(char **line, const char *name)
{
    if (arrlen(*line))
        arrput(*line, ';');
    for (; *name; name++)
        arrput(*line, *name == ';' ? ':' : *name);
}

static void append_stack(char **line, const struct call_tree *tree, uint32_t node)
{
    if (!node)
        return;
    append_stack(line, tree, tree->nodes[node].caller);
    append_name(line, tree->texts[tree->frames[tree->nodes[node].frame].name].key);
}

struct folding {
    struct call_tree tree;
    /* Stacks that differ only in their lines read the same here. */
    struct {
        char *key;
        int64_t value;
    } *sums;
};

static void fold(struct folding *folding, const struct export_job *job,
                 const struct holders *holders, const char *root, const char *mark)
{
    char *line = NULL;

    array_for_each (holder, holders->list) {
        int64_t weight = weight_of(holder, job->weight);

        if (!weight)
            continue;
        array_clear(line);
        /* The format has no comments, so the mark is a frame under every stack. */
        if (!study_is_complete(job->study))
            append_name(&line, "[incomplete]");
        if (mark)
            append_name(&line, mark);
        if (root) {
            uint32_t name = call_tree_text(&folding->tree, root);

            append_name(&line, folding->tree.texts[name].key);
        }
        append_stack(
            &line, &folding->tree,
            call_tree_add(&folding->tree, holder->model, holder->stack, holder->row, job->kind));
        arrput(line, '\0');
        weight += shget(folding->sums, line);
        shput(folding->sums, line, weight);
        progress_show("folding stacks", (uint64_t)(holder - holders->list), arrlenu(holders->list));
    }
    arrfree(line);
}

void export_folded(const struct export_job *job)
{
    const struct study *study = job->study;
    struct folding folding = {0};
    size_t count = 0;

    call_tree_init(&folding.tree);
    sh_new_arena(folding.sums);
    study_for_each_process (process, study)
        count += study_has_kind(study, process, job->kind) &&
                 process->books[job->kind].totals.added.count;
    study_for_each_process (process, study) {
        if (!study_has_kind(study, process, job->kind))
            continue;
        struct holders holders = study_holders(study, process, job->kind);
        char *root = count > 1
                         ? must_format("%s (pid %" PRIu64 ")", process->name, process->record.pid)
                         : NULL;

        char *mark = is_estimated(process, job->kind)
                         ? must_format("[sampled%s]",
                                       format_error(holder_error(process, &holders.total)).text)
                         : NULL;

        fold(&folding, job, &holders, root, mark);
        free(mark);
        free(root);
        holders_free(&holders);
    }
    map_for_each (sum, folding.sums) {
        if (sum->value)
            fprintf(job->out, "%s %" PRId64 "\n", sum->key, sum->value);
    }
    shfree(folding.sums);
    call_tree_clear(&folding.tree);
}
