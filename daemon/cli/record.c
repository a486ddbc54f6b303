#include <poll.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/blocked_output.h"
#include "base/containers.h"
#include "base/inheritance.h"
#include "base/log.h"
#include "base/units.h"
#include "capture/recorder.h"
#include "cli/thresholds.h"
#include "sample.h"
#include "view/space_text.h"
#include "view/status_line.h"

#define REFRESH_MS 100

static const char help[] =
    "usage: memtraced record -o FILE [OPTIONS] (--pid PID | --name GLOB | -- COMMAND...)\n\n"
    "Traces every allocation, mapping, JNI reference and bitmap with its stack, and warns before\n"
    "something runs out. Needs root, except with --no-malloc.\n\n"
    "  -o, --output FILE       the trace to write\n"
    "  -p, --pid PID           trace a running process; may be repeated\n"
    "  -n, --name GLOB         trace processes by package or program name; may be repeated\n"
    "  -- COMMAND...           start a command, and trace it and all that it starts\n"
    "  -d, --duration SECONDS  stop recording after this long; the targets run on\n"
    "      --sample BYTES      estimate the heap from a sample in about every so many bytes:\n"
    "                          far cheaper; 1 is exact. With --pid or --name the process must\n"
    "                          have the sampler already: see memtraced sampler\n"
    "      --no-malloc         leave malloc alone: watch the address space, ART and bitmaps\n"
    "  -q, --quiet             show no status line and no summary\n"
    "      --ring-size SIZE    the kernel's buffer: a power of two from 64K to 1G\n"
    "                          (default: 1/64 of memory, from 8M to 128M)\n"
    "      --stack-table N     the most entries in the tree of stacks (default: "
    "8000000)\n" THRESHOLD_HELP ORDINARY_SIZE_HELP;

struct settings {
    struct recorder_options recorder;
    uint64_t duration_ns;
    bool quiet;
};

enum {
    OPTION_RING_SIZE = 256,
    OPTION_STACK_TABLE,
    OPTION_NO_MALLOC,
    OPTION_SAMPLE
};

static int take_option(struct settings *settings, int option, const char *value)
{
    struct recorder_options *recorder = &settings->recorder;
    switch (option) {
    case 'o':
        recorder->path = value;
        return 0;
    case 'p':
        return take_pid(&record_command, value, arraddnptr(recorder->selection.pids, 1));
    case 'n':
        arrput(recorder->selection.names, value);
        return 0;
    case 'd':
        return take_seconds(&record_command, "--duration", value, &settings->duration_ns);
    case OPTION_RING_SIZE:
        return take_ring_size(&record_command, value, &recorder->ring_size);
    case OPTION_STACK_TABLE:
        return take_stack_table(&record_command, value, &recorder->max_stack_nodes);
    case OPTION_NO_MALLOC:
        recorder->probes_heap = false;
        return 0;
    case OPTION_SAMPLE:
        recorder->probes_heap = false;
        if (!parse_size(value, &recorder->sample_interval) || !recorder->sample_interval ||
            recorder->sample_interval > LARGEST_SAMPLE_INTERVAL)
            return usage_error(&record_command, "--sample takes a size from 1 to 64M, not '%s'",
                               value);
        return 0;
    case 'q':
        settings->quiet = true;
        return 0;
    default:
        return take_threshold(&record_command, &recorder->thresholds, option, value);
    }
}

static int parse(struct settings *settings, int argc, char **argv)
{
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},
        {"pid", required_argument, NULL, 'p'},
        {"name", required_argument, NULL, 'n'},
        {"duration", required_argument, NULL, 'd'},
        {"quiet", no_argument, NULL, 'q'},
        {"ring-size", required_argument, NULL, OPTION_RING_SIZE},
        {"stack-table", required_argument, NULL, OPTION_STACK_TABLE},
        {"no-malloc", no_argument, NULL, OPTION_NO_MALLOC},
        {"sample", required_argument, NULL, OPTION_SAMPLE},
        {"ordinary-size", required_argument, NULL, OPTION_ORDINARY_SIZE},
        THRESHOLD_OPTIONS,
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct selection *selection = &settings->recorder.selection;

    for (int option;
         (option = next_option(&record_command, argc, argv, "+:o:p:n:d:qh", options)) >= 0;) {
        if (take_option(settings, option, optarg))
            return EXIT_USAGE;
    }
    selection->command = optind < argc ? argv + optind : NULL;
    if (!selection->command == !(selection->pids || selection->names))
        return usage_error(&record_command, "give either --pid or --name, or else -- COMMAND");
    if (!settings->recorder.path)
        return usage_error(&record_command, "give the trace's file with -o FILE");
    return 0;
}

static bool is_told_to_stop(int signals, const struct recorder *recorder)
{
    struct command_outcome command = supervisor_command(recorder->supervisor);
    struct signalfd_siginfo signal;

    if (read(signals, &signal, sizeof(signal)) <= 0)
        return false;
    /* Ctrl-C reaches the command too. What it does about it is part of the recording. */
    if (signal.ssi_signo == SIGINT && signal.ssi_code == SI_KERNEL && command.pid &&
        command.status < 0)
        return false;
    note_stop_request();
    return true;
}

static char *describe(const struct recorder *recorder)
{
    char *text = status_describe(sink_lock_model(recorder->sink));

    sink_unlock_model(recorder->sink);
    return text;
}

/* `told` counts, for each process, the changes that have been announced. */
static void announce_risks(const struct recorder *recorder, size_t **told)
{
    const struct model *model = sink_lock_model(recorder->sink);
    char **lines = NULL;

    model_for_each_process (process, model) {
        const struct record *changes = process->kept[KEPT_RISKS];

        while (arrlenu(*told) <= process->record.id)
            arrput(*told, 0);
        for (size_t *next = &(*told)[process->record.id]; *next < arrlenu(changes); ++*next) {
            const struct risk_record *change = &changes[*next].risk;
            char *risk = describe_risk(change);

            arrput(lines,
                   must_format("%s (pid %d): %s", process->name, (int)process->record.pid, risk));
            free(risk);
        }
    }
    /* Not under the lock: a stalled terminal must not stall the trace. */
    sink_unlock_model(recorder->sink);
    array_for_each (line, lines) {
        log_info("memtraced: %s", *line);
        free(*line);
    }
    arrfree(lines);
}

/* Returns whether a signal ended it. */
static bool wait_for_end(const struct settings *settings, struct recorder *recorder, int signals,
                         size_t **told)
{
    struct pollfd fds[] = {{supervisor_done_fd(recorder->supervisor), POLLIN, 0},
                           {signals, POLLIN, 0}};
    uint64_t end_ns = settings->duration_ns ? boot_time_ns() + settings->duration_ns : UINT64_MAX;
    struct status_line line = {0};
    bool signalled = false;

    for (uint64_t now; (now = boot_time_ns()) < end_ns && !sink_failed(recorder->sink);) {
        poll(fds, COUNT_OF(fds), (int)MIN(REFRESH_MS, (end_ns - now) / NS_PER_MS + 1));
        signalled = is_told_to_stop(signals, recorder);
        if (fds[0].revents || signalled)
            break;
        announce_risks(recorder, told);
        if (settings->quiet)
            continue;
        char *state = describe(recorder), *text = must_format("memtraced: %s", state);
        status_line_draw(&line, text);
        free(text);
        free(state);
    }
    status_line_erase(&line);
    return signalled;
}

static void announce(const struct recorder *recorder)
{
    ptrdiff_t count = arrlen(recorder->pids);
    const char *probes = supervisor_probes(recorder->supervisor);

    if (count == 1)
        log_info("recording pid %d: %s", recorder->pids[0], probes);
    else if (count)
        log_info("recording %td processes: %s", count, probes);
}

static void summarize(const struct settings *settings, const struct recorder *recorder)
{
    const struct model *model = sink_lock_model(recorder->sink);
    size_t heap_errors = 0;

    model_for_each_process (process, model)
        heap_errors += arrlenu(process->kept[KEPT_HEAP_ERRORS]);
    if (model->tick.lost_events || model->tick.lost_stacks)
        log_warning("%s event%s and %s stack%s were lost, so the trace is incomplete; unless a "
                    "note in the report says why, a larger --ring-size may help",
                    format_count(model->tick.lost_events).text, plural(model->tick.lost_events),
                    format_count(model->tick.lost_stacks).text, plural(model->tick.lost_stacks));
    if (heap_errors)
        log_warning("the allocator rejected a free; the report shows the stacks");
    sink_unlock_model(recorder->sink);
    if (settings->quiet)
        return;
    char *state = describe(recorder);
    log_info("recorded %s", state);
    log_info("next: memtraced report %s", settings->recorder.path);
    free(state);
}

static int exit_status_of(struct command_outcome command, bool signalled)
{
    if (!command.pid)
        return EXIT_SUCCESS;
    if (command.status < 0 && signalled && !waitpid(command.pid, &command.status, WNOHANG)) {
        log_info("the command runs on as pid %d", command.pid);
        return EXIT_SUCCESS;
    }
    if (command.status < 0) {
        inheritance_restore();
        signal(SIGCHLD, SIG_DFL);
        if (waitpid(command.pid, &command.status, 0) < 0)
            return EXIT_FAILURE;
    }
    return WIFSIGNALED(command.status) ? 128 + WTERMSIG(command.status)
                                       : WEXITSTATUS(command.status);
}

static int record(const struct settings *settings)
{
    struct recorder recorder;
    int signals = inheritance_take_signals(NULL);

    if (recorder_start(&recorder, &settings->recorder)) {
        recorder_destroy(&recorder);
        return EXIT_FAILURE;
    }
    announce(&recorder);
    size_t *told = NULL;
    bool signalled = wait_for_end(settings, &recorder, signals, &told);
    int error = recorder_stop(&recorder);
    announce_risks(&recorder, &told);
    arrfree(told);
    if (!error)
        summarize(settings, &recorder);

    struct command_outcome command = supervisor_command(recorder.supervisor);
    recorder_destroy(&recorder);
    int status = exit_status_of(command, signalled);
    return error ? EXIT_FAILURE : status;
}

static int run(int argc, char **argv)
{
    struct settings settings = {
        .recorder = {.ring_size = default_ring_size(),
                     .max_stack_nodes = STACK_TABLE_DEFAULT_NODES,
                     .probes_heap = true,
                     .thresholds = DEFAULT_THRESHOLDS},
    };
    int status = parse(&settings, argc, argv) ?: record(&settings);

    selection_free(&settings.recorder.selection);
    return status;
}

const struct command record_command = {"record", "trace a process's memory into a file", help, run};
