#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/inheritance.h"
#include "base/log.h"
#include "base/output_file.h"
#include "cli/commands.h"
#include "cli/watch_options.h"
#include "service/outbox.h"
#include "service/server.h"
#include "service/state_folder.h"

#define DEFAULT_AUTO_TRACE_NS (30 * NS_PER_SECOND)
#define CHORES_MS 1000

static const char help[] =
    "usage: memtraced daemon [OPTIONS]\n\n"
    "Watches every process, or those chosen, and saves a trace when one is about to run out of\n"
    "something or keeps growing. memtraced top shows what it sees.\n\n" WATCH_HELP
    "      --detach            go into the background, and log to daemon.log\n"
    "      --auto-trace        trace malloc for a while in a process whose memory keeps growing\n"
    "      --trace-for SECONDS for this long (default: 30)\n"
    "      --max-size SIZE     the most that the state folder may hold (default: 256M)\n"
    "      --metrics-file FILE also write the metrics here, for anyone to read\n" WATCH_TUNING_HELP;

struct settings {
    struct watch_settings watch;
    uint64_t max_size;
    uint64_t trace_for_ns;
    char *metrics_file;
    bool auto_trace;
    bool detaches;
};

enum {
    OPTION_DETACH = 256,
    OPTION_AUTO_TRACE,
    OPTION_TRACE_FOR,
    OPTION_MAX_SIZE,
    OPTION_METRICS_FILE
};

static int take_option(struct settings *settings, int option, const char *value)
{
    switch (option) {
    case OPTION_DETACH:
        settings->detaches = true;
        return 0;
    case OPTION_AUTO_TRACE:
        settings->auto_trace = true;
        return 0;
    case OPTION_TRACE_FOR:
        return take_seconds(&daemon_command, "--trace-for", value, &settings->trace_for_ns);
    case OPTION_MAX_SIZE:
        if (!parse_size(value, &settings->max_size) || settings->max_size < SMALLEST_STORE)
            return usage_error(&daemon_command, "--max-size takes a size from 64K up, not '%s'",
                               value);
        return 0;
    case OPTION_METRICS_FILE:
        free(settings->metrics_file);
        settings->metrics_file = absolute_path(value);
        return 0;
    default:
        return take_watch_option(&daemon_command, &settings->watch, option, value);
    }
}

static int parse(struct settings *settings, int argc, char **argv)
{
    static const struct option options[] = {
        WATCH_OPTIONS,
        {"detach", no_argument, NULL, OPTION_DETACH},
        {"auto-trace", no_argument, NULL, OPTION_AUTO_TRACE},
        {"trace-for", required_argument, NULL, OPTION_TRACE_FOR},
        {"max-size", required_argument, NULL, OPTION_MAX_SIZE},
        {"metrics-file", required_argument, NULL, OPTION_METRICS_FILE},
        {"help", no_argument, NULL, 'h'},
        {0},
    };

    for (int option; (option = next_option(&daemon_command, argc, argv, ":" WATCH_LETTERS "h",
                                           options)) >= 0;) {
        if (take_option(settings, option, optarg))
            return EXIT_USAGE;
    }
    if (optind < argc)
        return usage_error(&daemon_command, "'%s' is no option", argv[optind]);
    settings->watch.options.auto_trace_ns = settings->auto_trace ? settings->trace_for_ns : 0;
    return 0;
}

/* Only the child returns, with a pipe to write to once it is watching. */
static int detach(void)
{
    int ready[2], status = 0;
    char byte;
    pid_t child = pipe2(ready, O_CLOEXEC) ? -1 : fork();

    if (child < 0)
        return log_errno("cannot detach");
    close(ready[child ? 1 : 0]);
    if (!child) {
        setsid();
        /* Whoever started us may be waiting for a descriptor that we inherited to close. */
        dup3(ready[1], STDERR_FILENO + 1, O_CLOEXEC);
        closefrom(STDERR_FILENO + 2);
        return STDERR_FILENO + 1;
    }
    if (read(ready[0], &byte, 1) == 1)
        _exit(EXIT_SUCCESS);
    waitpid(child, &status, 0);
    _exit(EXIT_FAILURE);
}

static void announce(const struct watch *watch, const struct store *store)
{
    struct summary *summaries = keeper_summaries(watch->keeper);
    size_t count = arrlenu(summaries);
    const struct selection *selection = &watch->link.selection;

    log_info("watching %zu process%s%s, as pid %d; state in %s", count, count == 1 ? "" : "es",
             selection->names  ? " and any more that match"
             : selection->pids ? ""
                               : " and all new ones",
             getpid(), store_path(store));
    arrfree(summaries);
}

static void send_alerts(struct outbox *outbox, struct mailbox *mailbox)
{
    void **alerts = mailbox_take(mailbox);

    array_for_each (alert, alerts) {
        outbox_send_alert(outbox, *alert);
        alert_free(*alert);
    }
    arrfree(alerts);
}

static void work_until_signalled(struct outbox *outbox, struct mailbox *alerts, int signals)
{
    struct pollfd fds[] = {{signals, POLLIN, 0}, {alerts->fd, POLLIN, 0}};

    while (!fds[0].revents) {
        poll(fds, COUNT_OF(fds), CHORES_MS);
        outbox_retry_traces(outbox, false);
        send_alerts(outbox, alerts);
        outbox_write_metrics(outbox, false);
        store_tidy(outbox->store);
    }
}

static int serve(struct settings *settings, struct store *store, int ready)
{
    struct outbox outbox = {.store = store, .public_metrics = settings->metrics_file};
    int signals = inheritance_take_signals(NULL);
    struct server *server = NULL;
    struct watch_options options = settings->watch.options;
    struct mailbox alerts;
    struct watch watch;

    mailbox_init(&alerts);
    options.alerts = &alerts;
    int error = watch_start(&watch, &options);
    if (!error) {
        server = server_new(&watch, store);
        /* A disk with no room for a socket stops only `top`. */
        error = server_listen(server);
        error = is_disk_full(error) ? 0 : error;
    }
    if (!error) {
        outbox.keeper = watch.keeper;
        outbox_write_metrics(&outbox, true);
        announce(&watch, store);
        error = ready < 0 ? 0 : store_take_log(store) ?: write(ready, "", 1) != 1;
    }
    if (!error) {
        work_until_signalled(&outbox, &alerts, signals);
        outbox_save_those_at_risk(&outbox);
    }
    server_free(server);
    watch_stop(&watch);
    if (outbox.keeper) {
        send_alerts(&outbox, &alerts);
        outbox_retry_traces(&outbox, true);
        outbox.keeper = NULL;
        outbox_write_metrics(&outbox, true);
        store_tidy(store);
    }
    mailbox_destroy(&alerts, alert_free);
    watch_destroy(&watch);
    return error;
}

static int run_daemon(struct settings *settings)
{
    const char *metrics_file = settings->metrics_file;
    const char *obstacle = metrics_file ? output_file_get_obstacle(metrics_file) : NULL;

    if (obstacle)
        return log_error(EXIT_FAILURE, "--metrics-file would replace %s, which is a %s",
                         metrics_file, obstacle);
    int ready = settings->detaches ? detach() : -1;

    if (settings->detaches && ready < 0)
        return EXIT_FAILURE;
    umask(077);
    if (state_folder_enter(settings->watch.state_folder))
        return EXIT_FAILURE;
    struct store *store = store_new(settings->max_size);
    int error = store ? serve(settings, store, ready) : -EIO;

    /* Emptied and not removed, since the next daemon may be waiting to lock this very file. */
    if (truncate(PID_FILE, 0))
        log_errno("cannot empty " PID_FILE);
    store_free(store);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
    struct settings settings = {.watch = default_watch_settings(),
                                .max_size = DEFAULT_STORE,
                                .trace_for_ns = DEFAULT_AUTO_TRACE_NS};
    int status = parse(&settings, argc, argv) ?: run_daemon(&settings);

    selection_free(&settings.watch.options.selection);
    free(settings.metrics_file);
    return status;
}

const struct command daemon_command = {
    "daemon", "watch processes all the time, and save a trace on each alert", help, run};
