#include <sys/param.h>

#include "base/log.h"
#include "base/output_file.h"
#include "capture/selection.h"
#include "cli/commands.h"
#include "hprof/live_dump.h"
#include "view/hprof_view.h"

static const char help[] =
    "usage: memtraced hprof (FILE | --pid PID) [OPTIONS]\n\n"
    "Shows why Java objects are still alive: the shortest path to each from a GC root, and the\n"
    "bytes that it retains. It looks for leaked Activities and Fragments, bitmaps, what JNI "
    "global\n"
    "references pin, code that is loaded again, and the largest retainers.\n"
    "FILE is a heap dump of Android or a JVM. It may be gzipped, or - for standard input.\n\n"
    "  -p, --pid PID           take a dump of this app or JVM first, which pauses it\n"
    "  -o, --output FILE       keep that dump\n"
    "      --bitmaps           have the app add its bitmaps' images, to find duplicates; it needs\n"
    "                          Android 15, and heap space in the app for the images\n"
    "      --timeout SECONDS   give up if it writes nothing for this long (default: 120)\n"
    "      --class NAME        ask about this class and its subclasses instead; NAME may leave\n"
    "                          out the package, or be a glob\n"
    "      --base OTHER_FILE   show what grew since this earlier dump\n"
    "      --suppressions FILE leave out the known leaks that its leak:PATTERN lines match\n"
    "      --mapping FILE      undo the obfuscation of classes and fields, by R8's mapping.txt\n"
    "      --base-mapping FILE the same for --base, if that is of another build\n"
    "      --json              for scripts: every instance, with its path\n"
    "      --top N             how many to show of each list (default: 5; 0 for all)\n"
    "      --steps N           how many steps to show per path (default: 32; 0 for all)\n";

struct settings {
    struct hprof_options view;
    pid_t pid;
    uint64_t patience_ns;
    const char *output, *class, *mapping, *base, *base_mapping;
    const char **suppression_paths;
    bool json, includes_bitmaps;
};

static int take_option(struct settings *settings, int option, const char *value)
{
    switch (option) {
    case 'p':
        return take_pid(&hprof_command, value, &settings->pid);
    case 'T':
        return take_seconds(&hprof_command, "--timeout", value, &settings->patience_ns);
    case 't':
        return take_limit(&hprof_command, "--top", value, &settings->view.max_rows);
    case 's':
        return take_limit(&hprof_command, "--steps", value, &settings->view.max_steps);
    case 'o':
        settings->output = value;
        return 0;
    case 'c':
        if (settings->class)
            return usage_error(&hprof_command, "give --class once; it may be a glob");
        settings->class = value;
        return 0;
    case 'm':
        settings->mapping = value;
        return 0;
    case 'b':
        settings->base = value;
        return 0;
    case 'M':
        settings->base_mapping = value;
        return 0;
    case 'S':
        arrput(settings->suppression_paths, value);
        return 0;
    case 'B':
        settings->includes_bitmaps = true;
        return 0;
    default:
        settings->json = true;
        return 0;
    }
}

static int parse(struct settings *settings, int argc, char **argv)
{
    static const struct option options[] = {
        {"pid", required_argument, NULL, 'p'},
        {"output", required_argument, NULL, 'o'},
        {"timeout", required_argument, NULL, 'T'},
        {"class", required_argument, NULL, 'c'},
        {"mapping", required_argument, NULL, 'm'},
        {"json", no_argument, NULL, 'j'},
        {"top", required_argument, NULL, 't'},
        {"steps", required_argument, NULL, 's'},
        {"base", required_argument, NULL, 'b'},
        {"suppressions", required_argument, NULL, 'S'},
        {"base-mapping", required_argument, NULL, 'M'},
        {"bitmaps", no_argument, NULL, 'B'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };

    for (int option; (option = next_option(&hprof_command, argc, argv, ":p:o:h", options)) >= 0;) {
        if (take_option(settings, option, optarg))
            return EXIT_USAGE;
    }
    if (argc - optind != !settings->pid)
        return usage_error(&hprof_command, "give either --pid or one file");
    if (settings->output && !settings->pid)
        return usage_error(&hprof_command, "--output keeps the dump that --pid takes");
    if (settings->base_mapping && !settings->base)
        return usage_error(&hprof_command, "--base-mapping needs --base");
    if (settings->includes_bitmaps && !settings->pid)
        return usage_error(&hprof_command, "--bitmaps adds images to the dump that --pid takes");
    if (settings->base && !settings->pid && !strcmp(settings->base, "-") &&
        !strcmp(argv[optind], "-"))
        return usage_error(&hprof_command, "FILE and --base cannot both be standard input");
    return 0;
}

static int keep_dump(struct dump_file *file, struct output_file *output)
{
    int error = 0;

    for (uint64_t at = 0; !error && at < file->size; at += DUMP_WINDOW) {
        size_t size = (size_t)MIN(DUMP_WINDOW, file->size - at);

        error = output_file_write(output, dump_file_at(file, at, size), size) ?: file->error;
    }
    return error ?: output_file_commit(output);
}

/* The output is opened first, so that a mistake in it pauses nobody. */
static struct dump_file *dump_process(const struct settings *settings)
{
    struct output_file output;

    if (selection_check_pid(settings->pid) ||
        (settings->output && output_file_open(&output, settings->output)))
        return NULL;
    struct dump_file *file =
        live_dump_take(settings->pid, settings->patience_ns, settings->includes_bitmaps);
    if (!settings->output)
        return file;
    int error = file ? keep_dump(file, &output) : 0;
    if (output_file_close(&output) || error) {
        dump_file_close(file);
        return NULL;
    }
    return file;
}

static void log_dump_warnings(const struct dump *dump)
{
    array_for_each (note, dump->notes) {
        if (note->is_warning)
            log_warning("%s: %s", dump->file->name, note->message);
    }
}

static void warn(const struct analysis *analysis, bool has_mapping)
{
    const struct dump *dump = analysis->dump;

    if (dump->problem)
        log_warning("%s: %s, so the results are partial", dump->file->name, dump->problem);
    log_dump_warnings(dump);
    if (analysis->asked_class && !analysis->knows_asked_class)
        log_warning("the dump has no class %s%s", analysis->asked_class,
                    has_mapping ? "" : "; if it is obfuscated, give --mapping");
    if (!analysis->asked_class && analysis->doubt)
        log_warning("%s", analysis->doubt);
}

static struct heap_summary *summarise_base(const struct settings *settings,
                                           struct analysis_options options)
{
    struct r8_mapping *own_mapping = NULL;

    if (settings->base_mapping) {
        options.mapping = own_mapping = r8_mapping_read(settings->base_mapping);
        if (!own_mapping)
            return NULL;
    }
    struct dump_file *file = dump_file_open(settings->base);
    struct analysis *analysis = file ? analysis_new(file, options) : NULL;
    struct heap_summary *summary = analysis ? heap_summary_new(analysis) : NULL;

    if (summary && summary->problem)
        log_warning("%s: %s, so growth may be overstated", summary->name, summary->problem);
    if (summary)
        log_dump_warnings(analysis->dump);
    analysis_free(analysis);
    r8_mapping_free(own_mapping);
    return summary;
}

static void warn_about_base(const struct heap_summary *base, const struct heap_summary *later)
{
    if (base->is_android != later->is_android)
        log_warning("%s and %s are from different runtimes", base->name, later->name);
    else if (base->lacks_objects != later->lacks_objects)
        log_warning("objects were removed from only one of %s and %s, so they do not compare",
                    base->name, later->name);
    else if (later->time_ms && base->time_ms > later->time_ms)
        log_warning("the base, %s, was taken after %s", base->name, later->name);
}

/* `base` may be NULL. */
static int print_analysis(const struct settings *settings, struct analysis *analysis,
                          const struct heap_summary *base)
{
    struct heap_summary *summary = base ? heap_summary_new(analysis) : NULL;
    struct hprof_options view = settings->view;
    struct heap_growth growth = {0};

    if (base && !summary)
        return EXIT_FAILURE;
    warn(analysis, settings->mapping != NULL);
    if (base) {
        warn_about_base(base, summary);
        growth = heap_growth_compute(base, summary);
        view.growth = &growth;
    }
    (settings->json ? hprof_json : hprof_text)(stdout, analysis, &view);
    heap_growth_clear(&growth);
    heap_summary_free(summary);
    return dump_has_failed(analysis->dump) ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The base is read first, so that a mistake in it pauses nobody. */
static int analyse_dumps(const struct settings *settings, const char *path,
                         struct analysis_options options)
{
    struct heap_summary *base = settings->base ? summarise_base(settings, options) : NULL;

    if (settings->base && !base)
        return EXIT_FAILURE;
    struct dump_file *file = settings->pid ? dump_process(settings) : dump_file_open(path);
    struct analysis *analysis = file ? analysis_new(file, options) : NULL;
    int status = analysis ? print_analysis(settings, analysis, base) : EXIT_FAILURE;
    analysis_free(analysis);
    heap_summary_free(base);
    return status;
}

static int read_inputs_and_analyse(const struct settings *settings, const char *path)
{
    struct suppression_list suppressions = {0};
    struct analysis_options options = {
        .class = settings->class,
        .suppressions = settings->suppression_paths ? &suppressions : NULL,
    };
    bool has_failed = false;

    array_for_each (suppression_path, settings->suppression_paths)
        has_failed = has_failed || suppressions_read(&suppressions, *suppression_path);
    if (!has_failed && settings->mapping) {
        options.mapping = r8_mapping_read(settings->mapping);
        has_failed = !options.mapping;
    }
    int status = has_failed ? EXIT_FAILURE : analyse_dumps(settings, path, options);
    r8_mapping_free(options.mapping);
    suppressions_clear(&suppressions);
    return status;
}

static int run(int argc, char **argv)
{
    struct settings settings = {.view.max_rows = 5, .patience_ns = 120 * NS_PER_SECOND};
    int status = parse(&settings, argc, argv) ? EXIT_USAGE
                                              : read_inputs_and_analyse(&settings, argv[optind]);

    arrfree(settings.suppression_paths);
    return status;
}

const struct command hprof_command = {
    "hprof", "show what keeps Java objects alive, from a heap dump", help, run};
