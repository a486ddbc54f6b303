#include "flight/keeper.h"

#include <malloc.h>
#include <poll.h>

#include "base/log.h"
#include "base/thread.h"
#include "capture/watched.h"
#include "capture/watcher.h"
#include "flight/flight.h"
#include "symbols/namer.h"
#include "trace/session.h"

#define TIDYING_MS 3000
/* Debug information can take hundreds of megabytes, so it is let go of soon after its last use. */
#define NAMER_LIFE_NS (5 * NS_PER_SECOND)
#define LINGERING_NS (60 * NS_PER_SECOND)
#define MOST_LINGERING 16
#define AUTOMATIC_TRACES_PER_PROCESS 3

struct keeper {
    struct capture *capture;
    struct keeper_options options;
    pthread_t thread;
    bool is_running;
    sem_t ready;
    _Atomic uint64_t version;

    pthread_mutex_t lock;
    struct {
        uint64_t key;
        struct flight *value;
    } *flights;
    uint64_t *lingering; /* oldest first */

    pthread_mutex_t naming_lock;
    struct namer *namer;
    uint64_t named_ns;
};

static void remove_flight(struct keeper *keeper, uint64_t id)
{
    flight_release(hmget(keeper->flights, id));
    (void)hmdel(keeper->flights, id);
    keeper->version++;
}

static void remove_lingering(struct keeper *keeper)
{
    while (
        arrlen(keeper->lingering) &&
        (arrlen(keeper->lingering) > MOST_LINGERING ||
         boot_time_ns() > hmget(keeper->flights, keeper->lingering[0])->ended_ns + LINGERING_NS)) {
        remove_flight(keeper, keeper->lingering[0]);
        arrdel(keeper->lingering, 0);
    }
}

static void pass_on(struct keeper *keeper, struct alert *alert)
{
    pid_t pid = (pid_t)alert->summary.record.pid;

    if (alert->type == ALERT_RISK && alert->change.risk && !alert->summary.record.ending) {
        bool traces = keeper->options.auto_trace && alert->change.subject == SUBJECT_MEMORY &&
                      alert->flight->automatic_traces++ < AUTOMATIC_TRACES_PER_PROCESS;

        watcher_look_closer(keeper->capture, pid, traces);
    }
    if (!keeper->options.alerts)
        return alert_free(alert);
    /* From here, since its trace may take a while to name and save. */
    if (alert->message)
        log_info("memtraced: %s (pid %d): %s", alert->summary.name, pid, alert->message);
    mailbox_post(keeper->options.alerts, alert);
}

static void take_in(struct keeper *keeper, struct batch *batch)
{
    pthread_mutex_lock(&keeper->lock);
    struct flight *flight = hmget(keeper->flights, batch->id);
    if (!flight) {
        flight = flight_new(batch->id, batch->start_ns);
        hmput(keeper->flights, batch->id, flight);
    }
    if (!model_apply(flight->model, batch->records, arrlenu(batch->records)))
        log_warning("a record could not be read back, which is a bug in memtraced");
    timeline_add(&flight->timeline, batch->records, arrlenu(batch->records));
    array_for_each (frame, batch->frames)
        arrput(flight->unnamed, *frame);
    arrfree(batch->frames);
    flight->ended_ns = batch->is_last ? boot_time_ns() : 0;
    struct alert **alerts = flight_take_alerts(flight);
    if (batch->is_last && flight->was_flagged && arrlast(flight->model->processes).record.ending)
        arrput(keeper->lingering, batch->id);
    else if (batch->is_last)
        remove_flight(keeper, batch->id);
    remove_lingering(keeper);
    keeper->version++;
    pthread_mutex_unlock(&keeper->lock);
    array_for_each (alert, alerts)
        pass_on(keeper, *alert);
    arrfree(alerts);
}

static void tidy(struct keeper *keeper)
{
    pthread_mutex_lock(&keeper->lock);
    remove_lingering(keeper);
    pthread_mutex_unlock(&keeper->lock);
    if (pthread_mutex_trylock(&keeper->naming_lock))
        return;
    if (keeper->namer && boot_time_ns() > keeper->named_ns + NAMER_LIFE_NS) {
        namer_free(keeper->namer);
        keeper->namer = NULL;
        malloc_trim(0);
    }
    pthread_mutex_unlock(&keeper->naming_lock);
}

static void *run(void *argument)
{
    struct keeper *keeper = argument;
    struct mailbox *mailbox = &keeper->capture->watch->to_keeper;

    for (bool running = true; running; tidy(keeper)) {
        poll(&(struct pollfd){.fd = mailbox->fd, .events = POLLIN}, 1, TIDYING_MS);
        void **batches = mailbox_take(mailbox);

        array_for_each (item, batches) {
            struct batch *batch = *item;

            running = batch != NULL;
            if (batch && batch->id)
                take_in(keeper, batch);
            else if (batch)
                sem_post(&keeper->ready);
            batch_free(batch);
        }
        arrfree(batches);
    }
    return NULL;
}

struct keeper *keeper_new(struct capture *capture, const struct keeper_options *options)
{
    struct keeper *keeper = NEW(struct keeper);

    keeper->capture = capture;
    keeper->options = *options;
    keeper->is_running = true;
    sem_init(&keeper->ready, 0, 0);
    pthread_mutex_init(&keeper->lock, NULL);
    pthread_mutex_init(&keeper->naming_lock, NULL);
    keeper->thread = thread_start("keeper", run, keeper);
    return keeper;
}

void keeper_wait_until_ready(struct keeper *keeper)
{
    while (sem_wait(&keeper->ready))
        continue;
}

void keeper_stop(struct keeper *keeper)
{
    if (!keeper || !keeper->is_running)
        return;
    mailbox_post(&keeper->capture->watch->to_keeper, NULL);
    pthread_join(keeper->thread, NULL);
    keeper->is_running = false;
}

void keeper_free(struct keeper *keeper)
{
    if (!keeper)
        return;
    keeper_stop(keeper);
    map_for_each (entry, keeper->flights)
        flight_release(entry->value);
    hmfree(keeper->flights);
    arrfree(keeper->lingering);
    namer_free(keeper->namer);
    free(keeper);
}

uint64_t keeper_version(const struct keeper *keeper)
{
    return keeper->version;
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(((const struct summary *)left)->id, ((const struct summary *)right)->id);
}

struct summary *keeper_summaries(struct keeper *keeper)
{
    struct summary *summaries = NULL;

    pthread_mutex_lock(&keeper->lock);
    arrsetcap(summaries, hmlenu(keeper->flights));
    map_for_each (entry, keeper->flights)
        arrput(summaries, flight_summary(entry->value));
    pthread_mutex_unlock(&keeper->lock);
    array_sort(summaries, compare_ids);
    return summaries;
}

struct flight *keeper_find(struct keeper *keeper, uint64_t id, struct summary *summary)
{
    pthread_mutex_lock(&keeper->lock);
    struct flight *flight = hmget(keeper->flights, id);
    if (flight)
        *summary = flight_summary(flight_hold(flight));
    pthread_mutex_unlock(&keeper->lock);
    return flight;
}

/* Takes `frames` over. */
static void name_frames(struct keeper *keeper, struct flight *flight, struct frame *frames)
{
    if (!frames)
        return;
    keeper->namer = keeper->namer ?: namer_new(0);
    namer_switch(keeper->namer, flight->name_count);
    array_for_each (frame, frames) {
        namer_describe(keeper->namer, &flight->names, frame->published, frame->module,
                       frame->address);
        module_release(frame->module);
    }
    flight->name_count = namer_name_count(keeper->namer);
    keeper->named_ns = boot_time_ns();
    arrfree(frames);
}

uint8_t *keeper_trace(struct keeper *keeper, struct flight *flight)
{
    uint8_t *records = NULL;

    session_append(&records, flight->start_ns);
    pthread_mutex_lock(&keeper->naming_lock);
    pthread_mutex_lock(&keeper->lock);
    struct frame *frames = flight->unnamed;
    flight->unnamed = NULL;
    flight_catch_up(flight);
    timeline_append(&flight->timeline, &records);
    RECORD_APPEND(&records, RECORD_TICK, flight->model->tick, NULL);
    pthread_mutex_unlock(&keeper->lock);

    name_frames(keeper, flight, frames);
    array_append(records, flight->names, arrlenu(flight->names));
    pthread_mutex_unlock(&keeper->naming_lock);
    record_append(&records, RECORD_END, NULL, 0, NULL, NULL);
    return records;
}
