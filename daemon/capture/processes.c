#include "capture/processes.h"

#include <sys/wait.h>

#include "base/containers.h"
#include "base/text.h"
#include "capture/process_table.h"
#include "capture/sample_events.h"
#include "capture/watched.h"

struct processes *processes_new(struct capture *capture, struct journal *journal, bool launched)
{
    struct processes *processes = NEW(struct processes);

    *processes = (struct processes){.capture = capture, .journal = journal, .launched = launched};
    processes->unwinder = journal ? unwinder_new(journal->stacks) : NULL;
    return processes;
}

void processes_free(struct processes *processes)
{
    if (!processes)
        return;
    map_for_each (entry, processes->entries) {
        if (entry->process && entry->process->watched)
            watched_end(processes->capture, entry->process, boot_time_ns());
        else if (entry->process)
            process_free(entry->process);
    }
    unwinder_free(processes->unwinder);
    hmfree(processes->entries);
    free(processes);
}

struct process *processes_find(struct processes *processes, pid_t pid)
{
    const struct entry *entry = hmgetp_null(processes->entries, pid);

    if (entry && !entry->process)
        entry = hmgetp_null(processes->entries, entry->shares_with);
    return entry ? entry->process : NULL;
}

void processes_flush(struct processes *processes, uint64_t time_ns, bool is_last)
{
    map_for_each (entry, processes->entries) {
        if (processes->capture->watch)
            watched_tick(processes->capture, entry->process, time_ns);
        else if (entry->process)
            process_flush(entry->process, time_ns, is_last);
    }
}

void processes_count_losses(struct processes *processes, struct process *only)
{
    struct capture *capture = processes->capture;
    uint64_t lost = capture->programs ? programs_lost_events(capture->programs) : 0;

    if (only && only->watched)
        return watched_count_losses(capture, only);
    if (lost == processes->lost_events)
        return;
    if (processes->journal) {
        processes->journal->lost_events += lost - processes->lost_events;
    } else {
        map_for_each (entry, processes->entries)
            watched_count_losses(capture, entry->process);
    }
    processes->lost_events = lost;
}

void processes_ask(struct processes *processes, enum notice_type type, pid_t pid, pid_t tid)
{
    notice_post(&processes->capture->to_supervisor,
                &(struct notice){.type = type, .pid = pid, .tid = tid}, NULL);
}

void processes_note_event(struct processes *processes, struct process *process,
                          const struct event *event, uint64_t time_ns)
{
    if (process->watched) {
        watched_note_event(processes->capture, process, event, time_ns);
    } else if (event->flags & EVENT_REFUSED && !process->wants_sample) {
        processes_ask(processes, NOTICE_SAMPLE, (pid_t)process->record.pid, 0);
        process->wants_sample = true;
    }
}

void processes_throttle(struct processes *processes, const struct process *process)
{
    notice_post(&processes->capture->to_supervisor,
                &(struct notice){.type = NOTICE_THROTTLE,
                                 .pid = (pid_t)process->record.pid,
                                 .status = runtime_throttle(process->runtime)},
                NULL);
}

static struct process *new_process(struct processes *processes, const struct notice *notice,
                                   pid_t parent, uint64_t flags, enum row first_row)
{
    struct process *process = process_new(processes->journal, processes->unwinder, notice->pid,
                                          parent, flags, notice->time_ns);

    process->root = root_open(notice->pid);
    process->space = address_space_new(processes->journal, (uint32_t)process->record.id,
                                       &processes->capture->space, first_row);
    return process;
}

static void begin(struct processes *processes, const struct notice *notice)
{
    struct entry entry = {.key = notice->pid, .shares_with = notice->parent};

    if (notice->beginning == BEGAN_RUNNING)
        entry.process = new_process(processes, notice, notice->parent, 0, ROW_BEFORE_RECORDING);
    else if (notice->beginning == BEGAN_LAUNCHED)
        entry.process =
            new_process(processes, notice, notice->parent, PROCESS_FROM_START, ROW_EXEC);
    else if (notice->beginning == BEGAN_FORKED)
        entry.process =
            new_process(processes, notice, notice->parent, PROCESS_FORKED, ROW_INHERITED);
    if (notice->beginning == BEGAN_FORKED)
        sample_events_inherit(entry.process, processes_find(processes, notice->parent));
    hmputs(processes->entries, entry);
}

void processes_retire(struct processes *processes, struct entry entry, enum process_ending ending,
                      int status, uint64_t time_ns)
{
    struct process *parent = entry.process ? NULL : processes_find(processes, entry.shares_with);

    if (parent)
        process_end_thread(parent, entry.key);
    if (!entry.process)
        return;
    if (entry.process->watched)
        watched_count_losses(processes->capture, entry.process);
    process_end(entry.process, ending, (uint64_t)status, time_ns);
    if (entry.process->watched)
        watched_end(processes->capture, entry.process, time_ns);
    else
        process_free(entry.process);
}

static void replace_program(struct processes *processes, struct entry *entry,
                            const struct notice *notice)
{
    struct entry old = *entry;
    const struct process *before = processes_find(processes, notice->pid);

    entry->process = new_process(
        processes, notice, old.process ? (pid_t)old.process->record.parent_pid : old.shares_with,
        processes->launched ? PROCESS_FROM_START : 0, ROW_EXEC);
    process_rename(entry->process, notice->text);
    process_name_thread(entry->process, notice->pid,
                        journal_thread(processes->journal, notice->text));
    /* Probes outlive an exec, and fire as soon as the new program maps the same file. */
    for (ptrdiff_t i = 0; before && i < arrlen(before->plans); i++) {
        if (before->plans[i].plan->allocator)
            process_add_plan(entry->process, before->plans[i].plan, before->plans[i].probed);
    }
    processes_retire(processes, old, ENDING_EXEC, 0, notice->time_ns);
    processes_ask(processes, NOTICE_EXEC, notice->pid, 0);
}

void processes_end(struct processes *processes, struct entry entry, const struct notice *notice,
                   int status)
{
    if (status < 0)
        processes_retire(processes, entry, ENDING_UNKNOWN, 0, notice->time_ns);
    else if (WIFSIGNALED(status))
        processes_retire(processes, entry, ENDING_SIGNAL, WTERMSIG(status), notice->time_ns);
    else
        processes_retire(processes, entry, ENDING_EXIT, WEXITSTATUS(status), notice->time_ns);
    (void)hmdel(processes->entries, notice->pid);
}

static void map_code(struct processes *processes, struct process *process,
                     const struct notice *notice)
{
    const struct map_entry *mapping = &notice->mapping;

    /* The unwinder knows a return probe's trampoline by its being no code of the process. */
    if (text_starts_with(mapping->name, "[uprobes"))
        return;
    const struct module *module =
        notice->opened ? module_hold(notice->module)
                       : module_registry_find(processes->capture->modules, notice->tid,
                                              process->root.folder, mapping);
    if (process_map_code(process, mapping->start, mapping->end, mapping->offset, module) &&
        module && !notice->opened)
        processes_ask(processes, NOTICE_MAPPED, notice->pid, 0);
    module_release(module);
}

static void take_plan(struct processes *processes, struct process *process,
                      const struct notice *notice)
{
    const struct probe_plan *plan = notice->plan;
    bool is_probed = notice->type == NOTICE_PROBED;

    process_add_plan(process, plan, is_probed);
    if (!plan->allocator)
        process_open_runtime(process, processes->capture->modules, plan, notice->bias);
    if (is_probed && plan->allocator) {
        process_open_heap(process, plan->module->arch, notice->time_ns);
    } else if (is_probed) {
        runtime_measure(process->runtime, plan->incomplete_measures, true);
        runtime_measure(process->runtime, plan->measures,
                        notice->is_late || !(process->record.flags & PROCESS_FROM_START));
    }
}

void processes_apply_to(struct processes *processes, struct process *process, struct notice *notice)
{
    struct note_record note = {process->record.id, notice->spoils_totals};
    switch (notice->type) {
    case NOTICE_NAMED:
        process_rename(process, notice->text);
        break;
    case NOTICE_ROOT:
        root_close(&process->root);
        process->root = notice->root;
        notice->root = (struct root){-1, -1};
        break;
    case NOTICE_MAPPED:
        map_code(processes, process, notice);
        break;
    case NOTICE_SAMPLE:
        process_take_sample(process, &notice->sample, notice->time_ns);
        break;
    case NOTICE_PLAN:
    case NOTICE_PROBED:
        take_plan(processes, process, notice);
        break;
    case NOTICE_UNMEASURED:
        if (process->runtime)
            runtime_stop_measuring(process->runtime, notice->plan->measures);
        break;
    case NOTICE_SAMPLER:
        sample_events_begin(process, notice->module, notice->bias, notice->time_ns);
        break;
    case NOTICE_LAST_LOOK:
        process_flush(process, notice->time_ns, false);
        sem_post(&processes->capture->caught_up);
        break;
    case NOTICE_NOTE:
        JOURNAL_WRITE(process->journal, RECORD_NOTE, note, notice->text);
        break;
    case NOTICE_THREAD_BEGIN:
        process_name_thread(
            process, notice->tid,
            notice->tid == notice->pid ? 0 : process_thread_name(process, notice->parent));
        break;
    case NOTICE_THREAD_NAMED:
        process_name_thread(process, notice->tid, journal_thread(process->journal, notice->text));
        /* An app gets its package name after the zygote has forked it. */
        if (notice->tid == notice->pid && !process->watched)
            processes_ask(processes, NOTICE_NAMED, notice->pid, 0);
        break;
    case NOTICE_THREAD_END:
        process_end_thread(process, notice->tid);
        processes_ask(processes, NOTICE_THREAD_END, notice->pid, notice->tid);
        break;
    default:
        break;
    }
}

/* An exec or a library of a target may have been among the records that were dropped. */
static void recover_from_overflow(struct processes *processes, const struct notice *notice)
{
    processes->journal->lost_events += notice->spoils_totals;
    map_for_each (entry, processes->entries)
        processes_ask(processes, NOTICE_MAPPED, entry->key, 0);
}

static void apply_in_recording(struct processes *processes, struct notice *notice)
{
    struct process *process = processes_find(processes, notice->pid);
    struct entry *entry = hmgetp_null(processes->entries, notice->pid);

    if (notice->type == NOTICE_OVERFLOW)
        recover_from_overflow(processes, notice);
    else if (notice->type == NOTICE_BEGIN)
        begin(processes, notice);
    else if (entry && notice->type == NOTICE_EXEC)
        replace_program(processes, entry, notice);
    else if (entry && notice->type == NOTICE_END)
        processes_end(processes, *entry, notice, notice->status);
    else if (process)
        processes_apply_to(processes, process, notice);
}

void processes_apply(struct processes *processes, struct notice *notice)
{
    (processes->capture->watch ? watch_notice : apply_in_recording)(processes, notice);
}
