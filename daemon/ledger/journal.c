#include "ledger/journal.h"

#include "base/containers.h"
#include "base/text.h"
#include "symbols/module.h"

struct journal *journal_new(uint64_t start_ns, uint32_t max_stack_nodes)
{
    struct journal *journal = NEW(struct journal);

    journal->start_ns = start_ns;
    journal->stacks = stack_table_new(max_stack_nodes);
    sh_new_arena(journal->thread_ids);
    return journal;
}

void journal_free(struct journal *journal)
{
    if (!journal)
        return;
    stack_table_free(journal->stacks);
    arrfree(journal->records);
    arrfree(journal->new_frames);
    hmfree(journal->module_ids);
    shfree(journal->thread_ids);
    free(journal);
}

uint64_t journal_time(const struct journal *journal, uint64_t boot_ns)
{
    return boot_ns > journal->start_ns ? boot_ns - journal->start_ns : 0;
}

uint32_t journal_module(struct journal *journal, const struct module *module)
{
    uint32_t id = hmget(journal->module_ids, module);

    if (!id && module) {
        id = (uint32_t)hmlenu(journal->module_ids) + 1;
        hmput(journal->module_ids, module, id);
        record_append(&journal->records, RECORD_MODULE, &(struct module_record){module->is_java},
                      sizeof(struct module_record), module->path, module->build_id);
    }
    return id;
}

uint32_t journal_thread(struct journal *journal, const char *name)
{
    uint32_t id = shget(journal->thread_ids, name), limit = journal->thread_name_limit;
    char pattern[strlen(name) + 1];

    if (!id && limit && shlenu(journal->thread_ids) >= limit) {
        text_without_numbers(name, pattern);
        name = pattern;
        id = shget(journal->thread_ids, name);
    }
    if (!id && (!limit || shlenu(journal->thread_ids) < 2 * limit)) {
        id = (uint32_t)shlenu(journal->thread_ids) + 1;
        shput(journal->thread_ids, name, id);
        record_append(&journal->records, RECORD_THREAD, NULL, 0, name, NULL);
    }
    return id;
}

static uint32_t publish_frame(struct journal *journal, uint32_t id)
{
    struct frame *frame = stack_table_frame(journal->stacks, id);

    if (id != FRAME_CUT && !frame->published) {
        struct frame_record record = {journal_module(journal, frame->module), frame->address};

        JOURNAL_WRITE(journal, RECORD_FRAME, record, NULL);
        frame->published = ++journal->frame_count;
        if (frame->module)
            arrput(journal->new_frames, *frame);
    }
    return frame->published;
}

uint32_t journal_stack(struct journal *journal, uint32_t stack)
{
    struct stack_node *node = stack_table_node(journal->stacks, stack);

    if (stack != STACK_UNKNOWN && !node->published) {
        uint32_t caller = journal_stack(journal, node->caller);
        struct stack_record record = {.frame = publish_frame(journal, node->frame)};

        node->published = ++journal->stack_count;
        record.caller_distance = caller ? node->published - caller : 0;
        JOURNAL_WRITE(journal, RECORD_STACK, record, NULL);
    }
    return node->published;
}

uint8_t *journal_take_tick(struct journal *journal, uint64_t boot_ns)
{
    struct tick_record tick = {journal_time(journal, boot_ns), journal->lost_events,
                               journal->lost_stacks};
    size_t size = arrlenu(journal->records);
    uint8_t *batch = NULL;

    RECORD_APPEND(&batch, RECORD_TICK, tick, NULL);
    array_append(batch, journal->records, size);
    arrfree(journal->records);
    return batch;
}
