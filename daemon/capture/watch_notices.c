#include "base/containers.h"
#include "capture/process_table.h"
#include "capture/watched.h"
#include "proc/proc.h"

static struct process *begin_watched(struct processes *processes, const struct notice *notice)
{
    struct process *process = watched_new(processes->capture, ++processes->watched_count, notice);

    hmputs(processes->entries, ((struct entry){.key = notice->pid, .process = process}));
    return process;
}

static void stop_watching(struct processes *processes, const struct notice *notice,
                          enum process_ending ending)
{
    const struct entry *entry = hmgetp_null(processes->entries, notice->pid);

    if (entry)
        processes_retire(processes, *entry, ending, 0, notice->time_ns);
    (void)hmdel(processes->entries, notice->pid);
}

/* A 32-bit program is followed from its exec on: by the time the watcher comes to it, it may have
 * made the mappings that matter. */
static void watch_exec(struct processes *processes, const struct notice *notice)
{
    struct capture *capture = processes->capture;
    const struct selection *selection = &capture->watch->selection;
    bool was_watched = hmgeti(processes->entries, notice->pid) >= 0;
    bool is_early = notice->is_from_kernel && proc_bits(notice->pid) == 32 &&
                    selection_choice(selection, notice->pid,
                                     was_watched && selection_has_pid(selection, notice->pid));

    if (is_early || (was_watched && capture->programs))
        programs_add_target(capture->programs, notice->pid, is_early);
    stop_watching(processes, notice, ENDING_EXEC);
    if (is_early) {
        struct process *process = begin_watched(processes, notice);

        process->root = root_open(notice->pid);
        watched_deepen(capture, process);
        process_name_thread(process, notice->pid, journal_thread(process->journal, notice->text));
    }
    notice_post(&capture->to_supervisor,
                &(struct notice){
                    .type = NOTICE_EXEC, .pid = notice->pid, .opened = is_early || was_watched},
                NULL);
}

/* BPF's entry has its status and its losses, so it goes here and not when the watcher sees the end:
 * only here are that end and the birth of the pid's next owner in order. */
static void watch_end(struct processes *processes, const struct notice *notice, int status)
{
    struct programs *programs = processes->capture->programs;

    if (status < 0 && programs)
        status = (int)programs_target(programs, notice->pid).wait_status_plus_1 - 1;
    processes_end(processes, *hmgetp(processes->entries, notice->pid), notice, status);
    if (programs)
        programs_remove_target(programs, notice->pid);
}

static void watch_birth(struct processes *processes, const struct notice *notice)
{
    /* The pid has been reused before the watcher's word of the last one's end has come. */
    if (hmgeti(processes->entries, notice->pid) >= 0)
        watch_end(processes, notice, -1);
    notice_post(
        &processes->capture->to_supervisor,
        &(struct notice){.type = NOTICE_BORN, .pid = notice->pid, .parent = notice->parent_pid},
        NULL);
}

void watch_notice(struct processes *processes, struct notice *notice)
{
    struct capture *capture = processes->capture;
    struct process *process = processes_find(processes, notice->pid);
    bool is_first_thread = notice->is_from_kernel && notice->tid == notice->pid;

    if (notice->type == NOTICE_OVERFLOW) {
        processes_ask(processes, NOTICE_OVERFLOW, 0, 0);
    } else if (notice->type == NOTICE_READY) {
        processes_flush(processes, notice->time_ns, false);
        mailbox_post(&capture->watch->to_keeper, NEW(struct batch));
    } else if (notice->pid <= 0) {
        return; /* it is outside our pid namespace */
    } else if (notice->type == NOTICE_BEGIN) {
        process = process ?: begin_watched(processes, notice);
        process->record.parent_pid = notice->parent > 0 ? (uint64_t)notice->parent : 0;
        process->watched->is_adopted = true;
    } else if (notice->type == NOTICE_EXEC) {
        watch_exec(processes, notice);
    } else if (notice->type == NOTICE_THREAD_BEGIN && is_first_thread) {
        watch_birth(processes, notice);
    } else if (notice->type == NOTICE_DROPPED) {
        stop_watching(processes, notice, ENDING_NONE);
    } else if (notice->type == NOTICE_END && process && process->watched->is_adopted) {
        watch_end(processes, notice, notice->status);
    } else if (process && !watched_apply(capture, process, notice)) {
        processes_apply_to(processes, process, notice);
    }
    if (notice->type == NOTICE_THREAD_NAMED && is_first_thread)
        processes_ask(processes, NOTICE_NAMED, notice->pid, 0);
}
