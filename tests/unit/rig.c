#include "rig.h"

#include "base/units.h"

struct rig *rig_new(enum arch arch)
{
    struct rig *rig = NEW(struct rig);
    struct process_record process = {.id = 1, .pid = 7, .flags = PROCESS_HEAP_PROBED};

    rig->journal = journal_new(0, STACK_TABLE_DEFAULT_NODES);
    rig->model = model_new();
    JOURNAL_WRITE(rig->journal, RECORD_PROCESS, process, "rig");
    rig->heap = heap_new(rig->journal, 1, arch, true);
    for (int i = 0; i < RIG_THREADS; i++)
        rig->threads[i].name = journal_thread(rig->journal, i ? "worker" : "main");
    return rig;
}

void rig_free(struct rig *rig)
{
    array_for_each (tick, rig->ticks)
        arrfree(*tick);
    arrfree(rig->ticks);
    heap_free(rig->heap);
    journal_free(rig->journal);
    model_free(rig->model);
    free(rig);
}

static struct return_point return_point_at(int depth)
{
    return (struct return_point){RIG_SP - 64 * (uint64_t)depth, 0x400000 + (uint64_t)depth};
}

void rig_enter(struct rig *rig, int thread, int site, int depth, const char *symbol, uint64_t first,
               uint64_t second)
{
    struct backtrace *backtrace = &rig->backtrace;
    struct heap_call call = {
        .arguments = {first, second},
        .returns_to = return_point_at(depth),
        .backtrace = backtrace,
    };

    for (size_t i = 0; i < heap_function_count; i++) {
        if (!strcmp(heap_functions[i].symbol, symbol))
            call.function = &heap_functions[i];
    }
    cr_assert(call.function, "no function %s", symbol);
    backtrace->complete = true;
    backtrace->depth = (uint32_t)depth + 1;
    for (int i = 0; i <= depth; i++) {
        backtrace->frames[i] = stack_table_add_frame(rig->journal->stacks, NULL, (uint64_t)site);
        backtrace->returns[i] = return_point_at(depth - i);
    }
    call.stack = stack_table_add(rig->journal->stacks, backtrace, &(struct stack_hint){0});
    heap_enter(rig->heap, &rig->threads[thread], &call);
}

void rig_return(struct rig *rig, int thread, int depth, uint64_t result)
{
    heap_return(rig->heap, &rig->threads[thread], return_point_at(depth).sp, result, 0, rig->now);
}

void rig_malloc(struct rig *rig, int thread, int site, uint64_t size, uint64_t result)
{
    rig_enter(rig, thread, site, 0, "malloc", size, 0);
    rig_return(rig, thread, 0, result);
}

const struct model_book *rig_tick(struct rig *rig)
{
    heap_flush(rig->heap);
    rig->now += NS_PER_SECOND;
    uint8_t *records = journal_take_tick(rig->journal, rig->now);
    arrput(rig->ticks, records);
    cr_assert(model_apply(rig->model, records, arrlenu(records)));
    return &rig->model->processes[1].books[KIND_NATIVE];
}

int rig_site_of(const struct rig *rig, uint32_t stack)
{
    return (int)rig->model->frames[rig->model->stacks[stack].frame].record.address;
}
