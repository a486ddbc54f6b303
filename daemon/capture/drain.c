#include "capture/drain.h"

#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/thread.h"
#include "base/units.h"
#include "capture/events.h"
#include "capture/ring.h"
#include "capture/sideband.h"

#define TICK_NS (100 * NS_PER_MS)
/* An idle trace still says how long it ran. */
#define HEARTBEAT_NS (500 * NS_PER_MS)
#define IDLE_WAIT_MS 20
/* In a watch BPF wakes us, so the clock need not. */
#define WATCH_IDLE_WAIT_MS 1000
/* Lets a burst of events gather, or a preempted probe finish writing its own. */
#define SHORT_NAP_NS 500000
#define NO_NAP_FRACTION 16
#define HIGHEST_PRIORITY (-20)

struct drain {
    struct capture *capture;
    struct sink *sink;
    struct ring ring;
    struct sideband *sideband;
    struct journal *journal;
    struct processes *processes;
    struct event_handler *events;
    struct pollfd *fds;
    pthread_t thread;

    struct notice **notices; /* by time; those before `next_notice` are done */
    size_t next_notice;
    uint64_t notice_count;
    uint64_t collected_to_ns;
    uint64_t next_tick_ns;
    uint64_t last_written_ns;
    struct notice *ring_change; /* waits for the batch to end */
    bool has_news;              /* since the last tick */
    bool stopped;
};

static int compare_notices(const void *left, const void *right)
{
    const struct notice *a = *(struct notice *const *)left, *b = *(struct notice *const *)right;

    return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->order, b->order);
}

/* Whatever caused an event was posted before it, so it is here once the event's time has passed. */
static void collect_notices(struct drain *drain)
{
    if (drain->next_notice)
        arrdeln(drain->notices, 0, drain->next_notice);
    drain->next_notice = 0;
    drain->collected_to_ns = boot_time_ns();

    size_t known = arrlenu(drain->notices);
    void **posted = mailbox_take(&drain->capture->to_drain);
    if (drain->sideband)
        sideband_read(drain->sideband, &drain->notices);
    array_for_each (notice, posted)
        arrput(drain->notices, *notice);
    arrfree(posted);
    for (size_t i = known; i < arrlenu(drain->notices); i++)
        drain->notices[i]->order = drain->notice_count++;
    if (arrlenu(drain->notices) > known)
        array_sort(drain->notices, compare_notices);
}

static void write_tick(struct drain *drain, uint64_t time_ns)
{
    struct journal *journal = drain->journal;

    processes_count_losses(drain->processes, NULL);
    processes_flush(drain->processes, time_ns, drain->stopped);
    drain->next_tick_ns = time_ns + TICK_NS;
    drain->has_news = false;
    if (!journal) {
        event_handler_forget(drain->events);
        return;
    }
    if (!journal->records && !drain->stopped && time_ns < drain->last_written_ns + HEARTBEAT_NS)
        return;
    drain->last_written_ns = time_ns;
    sink_write(drain->sink, journal_take_tick(journal, time_ns), journal->new_frames);
    journal->new_frames = NULL;
}

static void advance_to(struct drain *drain, uint64_t time_ns)
{
    while (!drain->stopped && drain->next_notice < arrlenu(drain->notices) &&
           drain->notices[drain->next_notice]->time_ns <= time_ns) {
        struct notice *notice = drain->notices[drain->next_notice++];

        drain->stopped = notice->type == NOTICE_STOP;
        if (drain->stopped)
            time_ns = notice->time_ns;
        else if (notice->type == NOTICE_RING)
            drain->ring_change = notice_new(notice, NULL);
        else
            processes_apply(drain->processes, notice);
        event_handler_forget(drain->events);
        notice_free(notice);
        drain->has_news = true;
    }
    if (drain->stopped || time_ns >= drain->next_tick_ns)
        write_tick(drain, time_ns);
}

static void handle_events(struct drain *drain)
{
    const struct event *event;

    while (!drain->stopped && (event = ring_next(&drain->ring))) {
        if (event->type == EVENT_NONE)
            continue; /* it only woke us */
        if (event->time_ns > drain->collected_to_ns)
            collect_notices(drain);
        advance_to(drain, event->time_ns);
        if (!drain->stopped)
            event_handle(drain->events, event);
        drain->has_news = true;
    }
}

/* All that is in the old ring comes before anything in the new. */
static void change_ring(struct drain *drain)
{
    struct notice *change = drain->ring_change;
    struct ring ring;

    drain->ring_change = NULL;
    if (ring_open(&ring, change->status, change->ring_size)) {
        close(change->status);
    } else if (!programs_use_ring(drain->capture->programs, change->status, change->ring_size)) {
        struct ring old = drain->ring;

        ring_begin_batch(&drain->ring);
        handle_events(drain);
        drain->ring = ring;
        ring = old;
    }
    ring_close(&ring);
    sem_post(&change->answer->given);
    notice_free(change);
}

static int idle_wait_ms(const struct drain *drain)
{
    uint64_t now = boot_time_ns();

    if (!drain->capture->watch)
        return IDLE_WAIT_MS;
    if (!drain->has_news)
        return WATCH_IDLE_WAIT_MS;
    return now < drain->next_tick_ns ? (int)((drain->next_tick_ns - now) / NS_PER_MS) + 1 : 0;
}

static void wait_for_input(struct drain *drain)
{
    array_clear(drain->fds);
    arrput(drain->fds, ((struct pollfd){drain->capture->to_drain.fd, POLLIN, 0}));
    if (drain->capture->programs) {
        arrput(drain->fds,
               ((struct pollfd){programs_ring_fd(drain->capture->programs), POLLIN, 0}));
        sideband_add_pollfds(drain->sideband, &drain->fds);
    }
    poll(drain->fds, arrlenu(drain->fds), idle_wait_ms(drain));
}

static void *run(void *argument)
{
    struct drain *drain = argument;

    /* Ahead of the targets, whose events are lost if we wait for a CPU. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), HIGHEST_PRIORITY);
    while (!drain->stopped) {
        if (drain->ring_change)
            change_ring(drain);
        collect_notices(drain);
        /* No event from before this moment can come after the batch. */
        uint64_t settled_ns = drain->collected_to_ns;
        uint64_t backlog = drain->capture->programs ? ring_begin_batch(&drain->ring) : 0;

        if (backlog)
            handle_events(drain);
        bool done = ring_batch_is_done(&drain->ring);
        if (!drain->stopped && done)
            advance_to(drain, settled_ns);
        if (done && backlog > drain->ring.size / NO_NAP_FRACTION)
            continue;
        if (backlog)
            nanosleep(&(struct timespec){.tv_nsec = SHORT_NAP_NS}, NULL);
        else if (!drain->stopped && !drain->ring_change &&
                 drain->next_notice == arrlenu(drain->notices))
            wait_for_input(drain);
    }
    return NULL;
}

static void destroy(struct drain *drain)
{
    for (size_t i = drain->next_notice; i < arrlenu(drain->notices); i++)
        notice_free(drain->notices[i]);
    arrfree(drain->notices);
    arrfree(drain->fds);
    event_handler_free(drain->events);
    processes_free(drain->processes);
    journal_free(drain->journal);
    sideband_free(drain->sideband);
    ring_close(&drain->ring);
    free(drain);
}

struct drain *drain_new(struct capture *capture, struct sink *sink,
                        const struct drain_options *options)
{
    struct drain *drain = NEW(struct drain);

    drain->capture = capture;
    drain->sink = sink;
    drain->sideband = capture->programs
                          ? sideband_new(capture->watch ? SMALL_SIDEBAND_SIZE : SIDEBAND_SIZE,
                                         programs_get_cpus(capture->programs))
                          : NULL;
    if (capture->programs &&
        (!drain->sideband ||
         ring_open(&drain->ring, programs_ring_fd(capture->programs), options->ring_size))) {
        destroy(drain);
        return NULL;
    }
    drain->journal = sink ? journal_new(options->start_ns, options->max_stack_nodes) : NULL;
    drain->processes = processes_new(capture, drain->journal, options->launched);
    drain->events = event_handler_new(capture, drain->processes);
    drain->thread = thread_start("drain", run, drain);
    return drain;
}

void drain_free(struct drain *drain)
{
    if (!drain)
        return;
    pthread_join(drain->thread, NULL);
    destroy(drain);
}
