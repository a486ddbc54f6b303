#include <unistd.h>

#include "base/inheritance.h"
#include "base/log.h"
#include "cli/watch_options.h"
#include "model/estimates.h"
#include "top/terminal.h"
#include "top/viewer.h"

#define SHORTEST_DELAY_NS (50 * NS_PER_MS)

static const char help[] =
    "usage: memtraced top [OPTIONS] [FILE]\n\n"
    "Shows processes live, the riskiest first. It asks the daemon, or watches by itself if none "
    "is\n"
    "running, or plays back the trace in FILE. Press ? for the keys.\n\n" WATCH_HELP
    "      --once              print a plain table and exit, as when the output is no terminal\n"
    "      --json              the same for scripts, in the shape of report --json\n"
    "  -d, --delay SECONDS     between refreshes (default: 1)\n\n"
    "Without a daemon:\n" WATCH_TUNING_HELP;

struct settings {
    struct watch_settings watch;
    const char *file;
    uint64_t delay_ns;
    bool once;
    bool json;
};

static int parse(struct settings *settings, int argc, char **argv)
{
    static const struct option options[] = {
        WATCH_OPTIONS,
        {"once", no_argument, NULL, 'o'},
        {"json", no_argument, NULL, 'j'},
        {"delay", required_argument, NULL, 'd'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };

    for (int option;
         (option = next_option(&top_command, argc, argv, ":" WATCH_LETTERS "d:h", options)) >= 0;) {
        settings->json |= option == 'j';
        if (option == 'o' || option == 'j')
            settings->once = true;
        else if (option == 'd' ? take_seconds(&top_command, "--delay", optarg, &settings->delay_ns)
                               : take_watch_option(&top_command, &settings->watch, option, optarg))
            return EXIT_USAGE;
    }
    if (optind < argc - 1)
        return usage_error(&top_command, "give at most one trace file");
    settings->file = argv[optind];
    settings->delay_ns =
        settings->delay_ns < SHORTEST_DELAY_NS ? SHORTEST_DELAY_NS : settings->delay_ns;
    settings->once |=
        !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || !strcmp(getenv("TERM") ?: "", "dumb");
    return 0;
}

static struct source *open_source(const struct settings *settings)
{
    const struct watch_options *options = &settings->watch.options;

    return settings->file ? file_source_new(settings->file, &options->selection)
                          : live_source_new(settings->watch.state_folder, options, settings->once);
}

static int print_once(const struct settings *settings)
{
    inheritance_allow_many_files();
    struct source *source = open_source(settings);
    struct summary *summaries = NULL;

    if (!source)
        return EXIT_FAILURE;
    const char *problem = source_summaries(source, &summaries);
    int status = problem ? log_error(EXIT_FAILURE, "%s", problem) : EXIT_SUCCESS;
    /* A file's processes stay in the order of its report. */
    if (!settings->json || !settings->file)
        table_sort(summaries, COLUMN_RISK, false);
    if (!problem && settings->json) {
        status = source->kind->print_json(source, stdout, summaries) ? EXIT_FAILURE : EXIT_SUCCESS;
    } else if (!problem) {
        table_print(stdout, summaries);
        array_for_each (summary, summaries) {
            if (summary->figures.traced_error)
                log_info("%s (pid %d): its native heap is sampled%s", summary->name,
                         (int)summary->record.pid,
                         format_error(summary->figures.traced_error).text);
            if (summary->is_incomplete)
                log_warning("%s (pid %d) has lost events, so its figures may be wrong",
                            summary->name, (int)summary->record.pid);
        }
    }
    arrfree(summaries);
    source->kind->free(source);
    return status;
}

static int show(const struct settings *settings)
{
    sigset_t more;

    terminal_signals(&more);
    int signals = inheritance_take_signals(&more);
    terminal_hold_messages();
    struct source *source = open_source(settings);
    int error = source ? terminal_open() : -1;

    if (!error)
        viewer_run(source, settings->delay_ns, signals);
    terminal_close();
    if (source)
        source->kind->free(source);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
    struct settings settings = {.watch = default_watch_settings(), .delay_ns = NS_PER_SECOND};
    int status = parse(&settings, argc, argv)
                     ?: settings.once ? print_once(&settings)
                                      : show(&settings);

    selection_free(&settings.watch.options.selection);
    return status;
}

const struct command top_command = {"top", "show processes live, the riskiest first", help, run};
