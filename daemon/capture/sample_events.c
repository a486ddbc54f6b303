#include "capture/sample_events.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/text.h"
#include "proc/proc.h"
#include "sample.h"
#include "symbols/elf_symbols.h"

bool is_sampler_library(const char *path)
{
    return text_starts_with(text_base_name(path), SAMPLER_LIBRARY);
}

static bool open_samples(struct process *process, uint64_t interval)
{
    if (process->samples || process->heap || !interval || interval > LARGEST_SAMPLE_INTERVAL)
        return process->samples;
    process->record.flags |= PROCESS_HEAP_PROBED;
    process->record.sample_interval = interval;
    process_write_record(process);
    process->samples = samples_new(process->journal, (uint32_t)process->record.id, interval);
    return true;
}

void sample_events_inherit(struct process *child, const struct process *parent)
{
    if (parent)
        open_samples(child, parent->record.sample_interval);
}

/* Returns whether those are all. */
static bool read_table(struct process *process, int memory, uint64_t table, const struct abi *abi,
                       uint64_t time_ns)
{
    struct head {
        uint64_t interval;
        uint8_t used[SAMPLE_BUCKETS];
    } *head = NEW(struct head);
    bool is_whole = pread(memory, head, sizeof(*head), (off_t)table) == sizeof(*head);
    size_t word = abi->word_size, bucket_size = SAMPLE_SLOTS * 2 * word;

    /* With no interval it has not begun, and all is still to come. */
    for (size_t bucket = 0;
         bucket < SAMPLE_BUCKETS && head->interval && open_samples(process, head->interval);
         bucket++) {
        uint8_t slots[SAMPLE_SLOTS * 2 * sizeof(uint64_t)] = {0};

        is_whole &= head->used[bucket] != UINT8_MAX;
        if (!(head->used[bucket] & ~SAMPLE_OVERFLOW) ||
            pread(memory, slots, bucket_size,
                  (off_t)(table + sizeof(*head) + bucket * bucket_size)) < 0)
            continue;
        for (size_t at = 0; at < bucket_size; at += 2 * word) {
            uint64_t address = 0, size = 0;

            memcpy(&address, slots + at, word);
            memcpy(&size, slots + at + word, word);
            /* The table keeps a pointer's tag, and events do not. */
            samples_add_earlier(process->samples, address & abi->pointer_mask, size, time_ns);
        }
    }
    free(head);
    return is_whole;
}

void sample_events_begin(struct process *process, const struct module *sampler, uint64_t bias,
                         uint64_t time_ns)
{
    pid_t pid = (pid_t)process->record.pid;

    if (process->record.flags & (PROCESS_FROM_START | PROCESS_FORKED | PROCESS_HAS_EARLIER_BLOCKS))
        return;
    struct module_elf opened = module_open(sampler);
    struct elf_symbols symbols = elf_symbols_load(&opened);
    uint64_t table = elf_symbols_data(&symbols, SAMPLE_TABLE_SYMBOL);
    int memory = table ? proc_open(proc_live_thread(pid) ?: pid, "mem", O_RDONLY) : -1;

    if (memory >= 0 && read_table(process, memory, table + bias, abi_of(sampler->arch), time_ns)) {
        process->record.flags |= PROCESS_HAS_EARLIER_BLOCKS;
        process_write_record(process);
    }
    if (memory >= 0)
        close(memory);
    elf_symbols_free(&symbols);
    module_close(&opened);
}

void sample_event(struct process *process, struct thread *thread, const __u64 values[EVENT_VALUES],
                  uint32_t stack, uint64_t time_ns)
{
    enum sample_type type = values[2] & SAMPLE_TYPE_MASK;
    uint64_t address = values[0];

    /* Any program may have anything in its registers when it calls gettid. */
    if (!process->has_sampler || !open_samples(process, values[2] >> 8))
        return;
    if (type == SAMPLE_FREE)
        samples_remove(process->samples, address, &thread->last_sample);
    else if (type == SAMPLE_UNDO)
        samples_restore(process->samples, address, &thread->last_sample, time_ns);
    else if (type == SAMPLE_ALLOCATION)
        samples_add(process->samples, address, values[1],
                    accounts_find(samples_accounts(process->samples), stack, thread->heap.name),
                    time_ns);
}
