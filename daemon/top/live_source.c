#include <errno.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "base/thread.h"
#include "proc/proc.h"
#include "proc/vitals.h"
#include "service/client.h"
#include "service/server.h"
#include "service/state_folder.h"
#include "top/source.h"
#include "trace/save.h"
#include "view/report.h"

/* A watch of our own is asked through a socket too, so that there is one way to ask. */
struct live_source {
    struct source source;
    const char *state_folder;
    int fd;
    uint8_t *records;
    struct story story;

    bool has_own_watch;
    bool is_starting;
    struct watch_options options;
    struct watch watch;
    struct server *server;
    pthread_t starter;
};

static void *start_watch(void *argument)
{
    struct live_source *live = argument;
    int ends[2];

    if (!watch_start(&live->watch, &live->options) &&
        !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
        live->server = server_new(&live->watch, NULL);
        server_adopt(live->server, ends[0]);
        live->fd = ends[1];
    }
    eventfd_write(live->source.wake_fd, 1);
    return NULL;
}

/* Returns whether the watch has started, or failed to. */
static bool finish_starting(struct live_source *live, bool waits)
{
    eventfd_t ignored;

    if (live->is_starting && !waits && eventfd_read(live->source.wake_fd, &ignored))
        return false;
    if (live->is_starting)
        pthread_join(live->starter, NULL);
    live->is_starting = false;
    return true;
}

/* What can be had in a few milliseconds, to show while the probes are being loaded. */
static void glance(const struct selection *selection, struct summary **summaries)
{
    pid_t *pids = proc_processes();

    array_clear(*summaries);
    array_for_each (pid, pids) {
        struct summary summary = {.id = UINT64_MAX - (uint64_t)*pid, .record.pid = (uint64_t)*pid};
        struct vitals_record vitals;

        if (*pid == getpid() ||
            !selection_choice(selection, *pid, selection_has_pid(selection, *pid)) ||
            !vitals_read(*pid, *pid, &vitals))
            continue;
        char *name = proc_name(*pid, "");
        snprintf(summary.name, sizeof(summary.name), "%s", name);
        free(name);
        summary.record.bits = proc_bits(*pid);
        figures_set_vitals(&summary.figures, &vitals);
        arrput(*summaries, summary);
    }
    arrfree(pids);
}

static const char *problem_of(struct live_source *live, int error)
{
    if (!error || error == -ECANCELED)
        return NULL;
    if (live->fd >= 0)
        close(live->fd);
    live->fd = -1;
    return live->has_own_watch ? "the watch could not be started"
           : error == -EPROTO  ? "the daemon is of another release: restart it"
                               : "the daemon does not answer";
}

static const char *summaries_of(struct source *source, struct summary **summaries)
{
    struct live_source *live = (struct live_source *)source;

    if (!finish_starting(live, false)) {
        glance(&source->selection, summaries);
        return NULL;
    }
    /* It may have been restarted. */
    if (live->fd < 0 && !live->has_own_watch)
        live->fd = client_connect(live->state_folder);
    return problem_of(live, client_summaries(live->fd, summaries));
}

/* Returns NULL if the reply is in `reply`, or else why not. */
static const char *ask(struct live_source *live, enum request_type type, uint64_t id,
                       uint8_t **reply)
{
    if (live->is_starting)
        return "the watch is still starting";
    int error = client_ask(live->fd, type, id, reply);
    return error == -ECANCELED ? (const char *)*reply : problem_of(live, error);
}

static const struct story *story_of(struct source *source, uint64_t id)
{
    struct live_source *live = (struct live_source *)source;

    story_clear(&live->story);
    if (ask(live, REQUEST_RECORDS, id, &live->records))
        return NULL;
    story_begin(&live->story, live->records, 1);
    story_advance(&live->story, UINT64_MAX);
    return story_process(&live->story, &live->story.now) ? &live->story : NULL;
}

static char *save_here(const struct summary *summary, const uint8_t *records)
{
    /* An adb shell starts in a folder that cannot be written to. */
    const char *folder =
        access(".", W_OK) && !access(ANDROID_SCRATCH, W_OK) ? ANDROID_SCRATCH : ".";
    char *name = trace_save_name(folder, summary->name, summary->record.pid, "saved");
    char *path = must_format("%s/%s", folder, name);
    int error = trace_save(path, records, arrlenu(records));
    char *message =
        error ? must_format("Not saved: %s", strerror(-error)) : must_format("Saved %s", path);

    free(path);
    free(name);
    return message;
}

static char *save(struct source *source, const struct summary *summary)
{
    struct live_source *live = (struct live_source *)source;
    uint8_t *reply = NULL;
    const char *refusal =
        ask(live, live->has_own_watch ? REQUEST_RECORDS : REQUEST_SAVE, summary->id, &reply);
    char *message = refusal               ? must_format("Not saved: %s", refusal)
                    : live->has_own_watch ? save_here(summary, reply)
                                          : must_format("Saved %s", (const char *)reply);

    arrfree(reply);
    return message;
}

static char *trace(struct source *source, const struct summary *summary, bool is_on)
{
    uint8_t *reply = NULL;
    const char *refusal =
        ask((struct live_source *)source, is_on ? REQUEST_START_TRACING : REQUEST_STOP_TRACING,
            summary->id, &reply);
    char *message =
        refusal ? must_format("Not traced: %s", refusal)
        : is_on ? must_format("Tracing malloc in %s, which slows it; m stops", summary->name)
                : must_format("Stopped tracing malloc in %s", summary->name);

    arrfree(reply);
    return message;
}

static int print_json(struct source *source, FILE *out, const struct summary *summaries)
{
    struct live_source *live = (struct live_source *)source;
    struct shown_process *processes = NULL;
    struct model whole = {.ended = true};
    int error = 0;

    array_for_each (summary, summaries) {
        const char *problem = ask(live, REQUEST_RECORDS, summary->id, &live->records);

        /* A refusal only says that it has ended since. */
        if (problem && live->fd < 0)
            error = error ?: log_error(-EPIPE, "%s", problem);
        if (problem)
            continue;
        struct model *model = model_new();
        whole.ended &= model_apply(model, live->records, arrlenu(live->records));
        whole.totals_spoiled |= model->totals_spoiled;
        whole.tick.lost_events += model->tick.lost_events;
        whole.tick.lost_stacks += model->tick.lost_stacks;
        whole.tick.time = model->tick.time > whole.tick.time ? model->tick.time : whole.tick.time;
        arrput(processes, ((struct shown_process){model, &arrlast(model->processes)}));
    }
    if (!error)
        report_json_of(out, &whole, processes, &(struct report_options){0});
    array_for_each (shown, processes)
        model_free((struct model *)shown->model);
    arrfree(processes);
    return error;
}

static void free_source(struct source *source)
{
    struct live_source *live = (struct live_source *)source;

    finish_starting(live, true);
    if (live->fd >= 0)
        close(live->fd);
    server_free(live->server);
    if (live->has_own_watch) {
        watch_destroy(&live->watch);
        close(source->wake_fd);
    }
    story_clear(&live->story);
    arrfree(live->records);
    free(live);
}

/* Says what is wrong with the daemon, unless it is only that there is none. */
static bool can_use_daemon(struct live_source *live)
{
    struct summary *summaries = NULL;
    size_t missing = 0;

    live->fd = client_connect(live->state_folder);
    if (live->fd == -EACCES || live->fd == -EPERM)
        log_warning("%s is not ours to use, so its daemon is not asked", live->state_folder);
    if (live->fd < 0)
        return false;
    const char *problem = problem_of(live, client_summaries(live->fd, &summaries));
    array_for_each (pid, live->source.selection.pids) {
        missing++;
        array_for_each (summary, summaries) {
            if (summary->record.pid == (uint64_t)*pid) {
                missing--;
                break;
            }
        }
    }
    arrfree(summaries);
    if (problem || missing)
        log_warning("%s, so this is a watch of top's own",
                    problem ?: "the daemon does not watch every --pid");
    if (!problem && missing)
        problem_of(live, -EPIPE);
    return live->fd >= 0;
}

struct source *live_source_new(const char *state_folder, const struct watch_options *options,
                               bool is_one_look)
{
    static const struct source_kind kind = {summaries_of, story_of,   save,
                                            trace,        print_json, free_source};
    struct live_source *live = NEW(struct live_source);

    live->source = (struct source){&kind, options->selection, "daemon", .wake_fd = -1};
    live->state_folder = state_folder;
    if (can_use_daemon(live))
        return &live->source;
    live->fd = -1;
    array_for_each (pid, options->selection.pids) {
        if (selection_check_pid(*pid)) {
            free_source(&live->source);
            return NULL;
        }
    }
    live->source.title = "no daemon";
    live->source.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    live->options = *options;
    live->options.ring_size = is_one_look ? 0 : options->ring_size;
    live->has_own_watch = live->is_starting = true;
    live->starter = thread_start("starter", start_watch, live);
    if (is_one_look)
        finish_starting(live, true);
    return &live->source;
}
