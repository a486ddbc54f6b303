/* Collects the records of one tick, and hands out the numbers that records refer to. */
#pragma once

#include "ledger/stack_table.h"
#include "trace/record.h"

struct journal {
    struct stack_table *stacks;
    uint64_t start_ns;
    uint64_t lost_events;
    uint64_t lost_stacks;
    /* Unless 0: past this many, names lose their numbers, and past twice as many they are left out.
     */
    uint32_t thread_name_limit;
    uint8_t *records;
    struct frame *new_frames; /* published since the last tick, and waiting for names */

    struct {
        const struct module *key;
        uint32_t value;
    } *module_ids;
    struct {
        char *key;
        uint32_t value;
    } *thread_ids;
    uint32_t frame_count;
    uint32_t stack_count;
    uint32_t account_count;
    uint32_t process_count;
    uint64_t item_count;
};

struct journal *journal_new(uint64_t start_ns, uint32_t max_stack_nodes);
void journal_free(struct journal *journal);

#define JOURNAL_WRITE(journal, type, fields, text) \
    RECORD_APPEND(&(journal)->records, type, fields, text)

/* Boot-clock time as records state it. */
uint64_t journal_time(const struct journal *journal, uint64_t boot_ns);

/* Each returns the thing's number in the trace, and defines it there on first use. */
uint32_t journal_module(struct journal *journal, const struct module *module);
uint32_t journal_stack(struct journal *journal, uint32_t stack);
uint32_t journal_thread(struct journal *journal, const char *name);

/* Returns what was written, after a tick record, as an array for the caller to arrfree. */
uint8_t *journal_take_tick(struct journal *journal, uint64_t boot_ns);
