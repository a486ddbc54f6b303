#include "model/prominence.h"

#include "base/containers.h"

#define MOST_BY_SIZE 5
#define SMALLEST_SHARE_OF_LARGEST 10

struct sized {
    uint64_t bytes;
    size_t index;
};

static bool has_news(const struct model_process *process)
{
    return process->kept[KEPT_HEAP_ERRORS] || process->kept[KEPT_RISKS] ||
           process->kept[KEPT_COLLECTIONS] || hmlen(process->items) || hmlen(process->refusals) ||
           hmlen(process->books[KIND_NATIVE].failures);
}

static uint64_t size_of(const struct model_process *process)
{
    const struct space_record *space = model_space(process);

    if (process->record.flags & PROCESS_HEAP_PROBED)
        return process->books[KIND_NATIVE].peak.bytes;
    /* Between fork and exec it has only a copy of its parent's mappings. */
    if (process->record.flags & PROCESS_FORKED && process->record.ending == ENDING_EXEC)
        return 0;
    return space ? space->used : 0;
}

static int largest_first(const void *left, const void *right)
{
    const struct sized *a = left, *b = right;

    return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->index, b->index);
}

bool *prominent_processes(const struct model *model)
{
    bool *is_prominent = must_calloc(arrlenu(model->processes), sizeof(bool));
    struct sized *sizes = NULL;

    model_for_each_process (process, model) {
        size_t index = (size_t)(process - model->processes);
        bool was_chosen = !(process->record.flags & (PROCESS_FROM_START | PROCESS_FORKED));

        is_prominent[index] = was_chosen || has_news(process);
        arrput(sizes, ((struct sized){size_of(process), index}));
    }
    array_sort(sizes, largest_first);
    for (size_t i = 0; i < arrlenu(sizes) && i < MOST_BY_SIZE; i++)
        is_prominent[sizes[i].index] |=
            sizes[i].bytes >= sizes[0].bytes / SMALLEST_SHARE_OF_LARGEST;
    arrfree(sizes);
    return is_prominent;
}
