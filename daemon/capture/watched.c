#include "capture/watched.h"

#include "base/containers.h"
#include "base/units.h"
#include "capture/sample_events.h"
#include "probes/runtime_plan.h"

#define THREAD_NAME_LIMIT 512
#define REST_AFTER_NS (3 * NS_PER_SECOND)
#define MOST_WAITING_HINTS 16384
#define READINGS_PER_GROWTH_TIME 24

void batch_free(void *item)
{
    struct batch *batch = item;

    if (!batch)
        return;
    array_for_each (frame, batch->frames)
        module_release(frame->module);
    arrfree(batch->frames);
    arrfree(batch->records);
    free(batch);
}

struct process *watched_new(struct capture *capture, uint64_t id, const struct notice *notice)
{
    struct journal *journal = journal_new(notice->time_ns, capture->watch->max_stack_nodes);
    struct process *process =
        process_new(journal, unwinder_new(journal->stacks), notice->pid, 0, 0, notice->time_ns);
    struct space_options shallow = {MAPPINGS_FROM_PROC, capture->space.thresholds};

    process->code.is_seldom_unwound = true;
    journal->thread_name_limit = THREAD_NAME_LIMIT;
    process->space =
        address_space_new(journal, (uint32_t)process->record.id, &shallow, ROW_BEFORE_RECORDING);
    process->watched = NEW(struct watched);
    *process->watched = (struct watched){
        .id = id,
        .growth = {.journal = journal,
                   .process = (uint32_t)process->record.id,
                   .shortest_ns = capture->watch->growth_time_ns},
    };

    return process;
}

static void hand_over(struct capture *capture, struct process *process, uint64_t time_ns,
                      bool is_last)
{
    struct journal *journal = process->journal;

    if (!process->watched->is_adopted || (!journal->records && !is_last))
        return;
    struct batch *batch = NEW(struct batch);
    *batch = (struct batch){process->watched->id, journal->start_ns,
                            journal_take_tick(journal, time_ns), journal->new_frames, is_last};
    journal->new_frames = NULL;
    array_for_each (frame, batch->frames)
        module_hold(frame->module);
    mailbox_post(&capture->watch->to_keeper, batch);
}

void watched_end(struct capture *capture, struct process *process, uint64_t time_ns)
{
    struct journal *journal = process->journal;
    struct unwinder *unwinder = process->unwinder;

    hand_over(capture, process, time_ns, true);
    growth_clear(&process->watched->growth);
    free(process->watched);
    process_free(process);
    unwinder_free(unwinder);
    journal_free(journal);
}

void watched_deepen(struct capture *capture, struct process *process)
{
    if (process->watched->is_deep)
        return;
    process->watched->is_deep = true;
    process->watched->counted = programs_target(capture->programs, (pid_t)process->record.pid);
    address_space_deepen(process->space, capture->space.source);
}

static void want(struct capture *capture, struct process *process, enum want how_much)
{
    if (how_much <= process->watched->wanted)
        return;
    process->watched->wanted = how_much;
    notice_post(&capture->to_supervisor,
                &(struct notice){
                    .type = NOTICE_SAMPLE, .pid = (pid_t)process->record.pid, .status = how_much},
                NULL);
}

static void read_growth(struct capture *capture, struct process *process, uint64_t time_ns)
{
    struct watched *watched = process->watched;
    const struct vitals_record *vitals = &watched->vitals;
    uint64_t memory = vitals->anonymous + vitals->swapped, awake_ns = awake_time_ns();
    uint64_t available = watched->available_memory;

    watched->last_growth_ns = time_ns;
    if (!vitals->process || !capture->watch->growth_time_ns)
        return;
    struct growth_reading readings[] = {
        {SUBJECT_MEMORY, memory, available ? memory + available : 0},
        {SUBJECT_THREADS, vitals->threads, 0},
        {SUBJECT_DESCRIPTORS, vitals->descriptors_plus_1 - (vitals->descriptors_plus_1 > 0),
         vitals->max_descriptors},
        {SUBJECT_JNI_GLOBAL, 0, JNI_TABLE_SIZE},
        {SUBJECT_JNI_WEAK, 0, JNI_TABLE_SIZE},
        {SUBJECT_JAVA_HEAP, 0, 0},
        {SUBJECT_BITMAPS, 0, 0},
    };
    for (struct growth_reading *each = readings; each < readings + COUNT_OF(readings); each++) {
        if (process->runtime)
            each->amount += runtime_amount(process->runtime, each->subject);
        if (each->subject == SUBJECT_BITMAPS && available)
            each->limit = each->amount + available;
        if (process->runtime)
            each->limit = runtime_heap_limit(process->runtime, each->subject) ?: each->limit;
        growth_read(&watched->growth, *each, awake_ns, time_ns);
    }
    watched->is_growing = growth_flush(&watched->growth);
}

static void take_vitals(struct capture *capture, struct process *process,
                        const struct notice *notice)
{
    struct watched *watched = process->watched;

    watched->vitals = notice->vitals;
    watched->vitals.process = process->record.id;
    watched->available_memory = notice->available_memory;
    JOURNAL_WRITE(process->journal, RECORD_VITALS, watched->vitals, NULL);
    read_growth(capture, process, notice->time_ns);
}

static void take_sample(struct capture *capture, struct process *process, struct notice *notice)
{
    process_take_sample(process, &notice->sample, notice->time_ns);
    if (notice->sample.snapshot)
        return;
    process->watched->wanted = WANT_NOTHING;
    address_space_put_away(process->space, notice->time_ns);
    process_flush(process, notice->time_ns, false);
    /* Not at the next tick: an alert may have only a second in hand. */
    hand_over(capture, process, notice->time_ns, false);
    if (address_space_is_unsettled(process->space))
        want(capture, process, WANT_FOLLOW_UP);
}

/* Of a shallow process's code and threads, only the coming of ART or the sampler is heeded. */
static bool is_of_no_interest(struct capture *capture, const struct notice *notice)
{
    if (notice->type == NOTICE_MAPPED &&
        (is_runtime_library(notice->text) || is_sampler_library(notice->text)))
        notice_post(&capture->to_supervisor,
                    &(struct notice){.type = NOTICE_MAPPED, .pid = notice->pid}, NULL);
    return notice->type == NOTICE_MAPPED ||
           (notice->type >= NOTICE_THREAD_BEGIN && notice->type <= NOTICE_THREAD_END);
}

bool watched_apply(struct capture *capture, struct process *process, struct notice *notice)
{
    struct watched *watched = process->watched;

    /* It was sent before the watcher had heard of an exec, and is about the program before. */
    if (!watched->is_adopted && !notice->is_from_kernel)
        return true;
    if (!watched->is_deep && is_of_no_interest(capture, notice))
        return true;
    watched->has_news = true;
    if (notice->type == NOTICE_DEEPEN)
        watched_deepen(capture, process);
    else if (notice->type == NOTICE_VITALS)
        take_vitals(capture, process, notice);
    else if (notice->type == NOTICE_SAMPLE)
        take_sample(capture, process, notice);
    else if (notice->type == NOTICE_UNPROBED)
        process_close_heap(process, notice->time_ns);
    else
        return false;
    return true;
}

void watched_note_event(struct capture *capture, struct process *process, const struct event *event,
                        uint64_t time_ns)
{
    struct watched *watched = process->watched;

    watched->has_news = true;
    watched->is_resting = false;
    watched->last_event_ns = time_ns;
    if (event->flags & EVENT_REFUSED)
        want(capture, process, WANT_AT_ONCE);
    else if (event->type >= EVENT_MMAP && event->type <= EVENT_THREAD && watched->is_adopted)
        want(capture, process,
             address_space_waiting_hints(process->space) > MOST_WAITING_HINTS ? WANT_AT_ONCE
                                                                              : WANT_SOON);
}

void watched_count_losses(struct capture *capture, struct process *process)
{
    struct watched *watched = process->watched;
    struct target_state *counted = &watched->counted;
    struct target_state now = watched->is_deep
                                  ? programs_target(capture->programs, (pid_t)process->record.pid)
                                  : *counted;

    if (now.lost_events + now.lost_hints <= counted->lost_events + counted->lost_hints)
        return;
    process->journal->lost_events += now.lost_events - counted->lost_events;
    process->journal->lost_stacks += now.lost_hints - counted->lost_hints;
    *counted = now;
    /* So that there is a batch, whose tick holds the count. */
    JOURNAL_WRITE(process->journal, RECORD_PROCESS, process->record, process->name);
    watched->has_news = true;
}

void watched_tick(struct capture *capture, struct process *process, uint64_t time_ns)
{
    struct watched *watched = process->watched;
    bool growth_may_change =
        watched->is_growing || watched->last_event_ns > watched->last_growth_ns;

    if (growth_may_change && time_ns > watched->last_growth_ns + capture->watch->growth_time_ns /
                                                                     READINGS_PER_GROWTH_TIME)
        read_growth(capture, process, time_ns);
    /* A bitmap's stub is recognised a little after its last event. */
    if (watched->has_news || (process->runtime && !watched->is_resting))
        process_flush(process, time_ns, false);
    watched->has_news = false;
    hand_over(capture, process, time_ns, false);
    if (watched->is_resting || process->heap || time_ns < watched->last_event_ns + REST_AFTER_NS)
        return;
    watched->is_resting = true;
    process_drop_caches(process);
}
