#include "model/keyframe.h"

#include "base/containers.h"

static void write_texts(uint8_t **out, enum record_type type, char **texts)
{
    for (ptrdiff_t i = 1; i < arrlen(texts); i++)
        record_append(out, type, NULL, 0, texts[i], NULL);
}

static void write_stacks(uint8_t **out, const struct model *model)
{
    for (ptrdiff_t i = 1; i < arrlen(model->modules); i++)
        record_append(out, RECORD_MODULE, &(struct module_record){model->modules[i].is_java},
                      sizeof(struct module_record), model->modules[i].path,
                      model->modules[i].build_id);
    for (ptrdiff_t i = 1; i < arrlen(model->frames); i++)
        RECORD_APPEND(out, RECORD_FRAME, model->frames[i].record, NULL);
    for (size_t i = 1; i < arrlenu(model->stacks); i++) {
        const struct model_stack *stack = &model->stacks[i];
        struct stack_record record = {stack->frame, stack->caller ? i - stack->caller : 0};

        RECORD_APPEND(out, RECORD_STACK, record, NULL);
    }
    write_texts(out, RECORD_NAME, model->names);
    array_for_each (symbol, model->symbols)
        RECORD_APPEND(out, RECORD_SYMBOL, *symbol, NULL);
}

static void write_process(uint8_t **out, const struct model_process *process)
{
    RECORD_APPEND(out, RECORD_PROCESS, process->record, process->name);
    for (size_t list = 0; list < KEPT_COUNT; list++) {
        array_for_each (record, process->kept[list])
            RECORD_APPEND(out, record->type, record->fields, record->text[0]);
    }
    map_for_each (item, process->items)
        RECORD_APPEND(out, item->value.type, item->value.fields, item->value.text[0]);
    map_for_each (refusal, process->refusals)
        RECORD_APPEND(out, RECORD_REFUSAL, refusal->value, NULL);
}

static void write_book(uint8_t **out, const struct model *model, const struct model_book *book)
{
    array_for_each (id, book->accounts) {
        const struct model_account *account = &model->accounts[*id];
        struct amount added = account->totals.added, removed = account->totals.removed;
        struct counts_record record = {
            *id, added.count, added.bytes, removed.count, removed.bytes, account->stack_peak_bytes,
        };

        RECORD_APPEND(out, RECORD_COUNTS, record, NULL);
    }
    map_for_each (failure, book->failures)
        RECORD_APPEND(out, RECORD_FAILURE, failure->value, NULL);
    if (!book->peak_number)
        return;
    RECORD_APPEND(out, RECORD_PEAK, book->peak, NULL);
    array_for_each (id, book->accounts) {
        struct amount share = totals_at_peak(&model->accounts[*id].totals, book->peak_number);
        struct peak_share_record record = {*id, share.bytes, share.count};

        RECORD_APPEND(out, RECORD_PEAK_SHARE, record, NULL);
    }
}

uint8_t *model_keyframe(const struct model *model)
{
    uint8_t *out = NULL;

    record_append(&out, RECORD_SESSION, &model->session, sizeof(model->session), model->kernel,
                  model->machine);
    RECORD_APPEND(&out, RECORD_TICK, model->tick, NULL);
    write_stacks(&out, model);
    write_texts(&out, RECORD_THREAD, model->threads);
    model_for_each_process (process, model)
        write_process(&out, process);
    for (ptrdiff_t i = 1; i < arrlen(model->accounts); i++)
        RECORD_APPEND(&out, RECORD_ACCOUNT, model->accounts[i].record, NULL);
    model_for_each_process (process, model) {
        for (size_t kind = 0; kind < KIND_COUNT; kind++)
            write_book(&out, model, &process->books[kind]);
    }
    return out;
}
