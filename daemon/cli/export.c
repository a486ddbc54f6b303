#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/output_stream.h"
#include "base/progress.h"
#include "base/text.h"
#include "cli/question_options.h"
#include "export/export.h"
#include "model/words.h"

static const char help[] =
    "usage: memtraced export FILE -o OUT [OPTIONS]\n\n"
    "Writes a trace in another format, which goes by OUT's extension unless it is given.\n"
    "FILE may be gzipped, or - for standard input.\n\n"
    "  -o, --output OUT        the file to write, or - for standard output\n"
    "      --format FORMAT     html      a page to send to a colleague (.html)\n"
    "                          perfetto  heap profiles, counters and alerts (.pftrace)\n"
    "                          pprof     one kind at one moment (.pprof, .pb.gz)\n"
    "                          folded    the same, for flame graph tools (.folded)\n"
    "                          csv       each process's figures over time (.csv)\n"
    "      --weight WHAT       for folded: live-bytes (the default), live-count, allocated-bytes\n"
    "                          or allocs\n" QUESTION_HELP;

enum format {
    FORMAT_HTML,
    FORMAT_PERFETTO,
    FORMAT_PPROF,
    FORMAT_FOLDED,
    FORMAT_CSV,
    FORMAT_COUNT
};

static const char *const format_names[FORMAT_COUNT + 1] = {"html", "perfetto", "pprof", "folded",
                                                           "csv"};
static const struct {
    void (*write)(const struct export_job *job);
    const char *extensions[4];
    bool is_timeline;
    size_t checkpoints;
} formats[FORMAT_COUNT] = {
    [FORMAT_HTML] = {export_html, {".html", ".htm"}, true, 200},
    [FORMAT_PERFETTO] = {export_perfetto, {".pftrace", ".perfetto-trace", ".perfetto"}, true, 100},
    [FORMAT_PPROF] = {export_pprof, {".pprof", ".pb.gz", ".pprof.gz", ".prof"}, false, 0},
    [FORMAT_FOLDED] = {export_folded, {".folded", ".collapsed"}, false, 0},
    [FORMAT_CSV] = {export_csv, {".csv"}, true, 0},
};

struct settings {
    struct question question;
    const char *output;
    int format;
    int weight; /* both are -1 until given */
};

static int guess_format(const char *path)
{
    size_t length = strlen(path);

    for (enum format format = 0; format < FORMAT_COUNT; format++) {
        for (size_t i = 0; i < COUNT_OF(formats->extensions); i++) {
            const char *extension = formats[format].extensions[i];

            if (extension && length >= strlen(extension) &&
                !strcasecmp(path + length - strlen(extension), extension))
                return format;
        }
    }
    return -1;
}

static int check(struct settings *settings)
{
    const struct question *question = &settings->question;

    if (!settings->output)
        return usage_error(&export_command, "give the file to write with -o OUT");
    if (settings->format < 0 && (settings->format = guess_format(settings->output)) < 0)
        return usage_error(&export_command,
                           "the name '%s' does not tell the format, so give --format",
                           settings->output);
    const char *name = format_names[settings->format];
    if (formats[settings->format].is_timeline && (question_compares(question) || question->at_peak))
        return usage_error(&export_command,
                           "%s is a timeline, so it takes no --since, --base or --at peak", name);
    if (!formats[settings->format].is_timeline && !powerof2(question->kinds))
        return usage_error(&export_command, "%s holds one --kind, since kinds overlap", name);
    if (settings->format == FORMAT_CSV && (question->kinds || question->frames))
        return usage_error(&export_command, "csv has no stacks, so it takes no --kind or --frame");
    if (settings->weight >= 0 && settings->format != FORMAT_FOLDED)
        return usage_error(&export_command, "--weight is only for folded");
    if (settings->weight >= WEIGHT_ALLOCATED_BYTES && question->at_peak)
        return usage_error(&export_command, "at the peak only what was live is known");
    return check_question(&export_command, question);
}

static int parse(struct settings *settings, int argc, char **argv)
{
    static const char *const weights[WEIGHT_COUNT + 1] = {"live-bytes", "live-count",
                                                          "allocated-bytes", "allocs"};
    static const struct option options[] = {
        QUESTION_OPTIONS,
        {"output", required_argument, NULL, 'o'},
        {"format", required_argument, NULL, 'f'},
        {"weight", required_argument, NULL, 'w'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };

    for (int option; (option = next_option(&export_command, argc, argv, ":" QUESTION_LETTERS "o:h",
                                           options)) >= 0;) {
        if (option == 'o')
            settings->output = optarg;
        else if (option == 'f' ? take_choice(&export_command, "--format", optarg, format_names,
                                             &settings->format)
                 : option == 'w'
                     ? take_choice(&export_command, "--weight", optarg, weights, &settings->weight)
                     : take_question_option(&export_command, &settings->question, option, optarg))
            return EXIT_USAGE;
    }
    return optind == argc - 1 ? check(settings)
                              : usage_error(&export_command, "give one trace file");
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;

    return a && b && !stat(a, &first) && !stat(b, &second) && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* The one that was asked for, or else the first that was measured. KIND_COUNT after a message. */
static enum kind choose_kind(const struct study *study)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        study_for_each_process (process, study) {
            if (!study_has_kind(study, process, kind))
                continue;
            if (kind != KIND_NATIVE && !study->question->kinds)
                log_warning("the native heap was not measured, so this is of the kind %s",
                            kind_terms[kind].key);
            return kind;
        }
    }
    return log_error(KIND_COUNT, "%s has no stacks%s", study->path,
                     study->question->kinds || study->question->at_peak ? " of that kind" : "");
}

static int write_export(const struct settings *settings, const struct study *study, FILE *out)
{
    struct export_job job = {
        out, study, formats[settings->format].is_timeline ? KIND_NATIVE : choose_kind(study),
        WEIGHT_LIVE_BYTES};

    if (job.kind == KIND_COUNT)
        return -ENODATA;
    job.weight = settings->weight >= 0      ? (enum weight)settings->weight
                 : kind_has_bytes(job.kind) ? WEIGHT_LIVE_BYTES
                                            : WEIGHT_LIVE_COUNT;
    formats[settings->format].write(&job);
    progress_hide();
    if (!study_is_complete(study))
        log_warning("the trace is incomplete, and the export is marked so");
    return 0;
}

static int export(const struct settings *settings, const char *path)
{
    struct history wanted = {formats[settings->format].checkpoints,
                             formats[settings->format].is_timeline,
                             .has_turnover = settings->format == FORMAT_PERFETTO};

    if (is_same_file(settings->output, path) ||
        is_same_file(settings->output, settings->question.base))
        return log_error(EXIT_FAILURE, "%s is the trace itself, which would be lost",
                         settings->output);
    /* First, so that a wrong path is told before the long work. */
    struct output_stream *stream =
        output_stream_open(settings->output, settings->format == FORMAT_PPROF);
    struct study *study = stream ? study_new(path, &settings->question, wanted) : NULL;
    bool is_whole = study && !write_export(settings, study, output_stream_file(stream));

    study_free(study);
    return output_stream_close(stream, is_whole) || !is_whole ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
    struct settings settings = {.question = NO_QUESTION, .format = -1, .weight = -1};
    int status = parse(&settings, argc, argv) ?: export(&settings, argv[optind]);

    question_clear(&settings.question);
    return status;
}

const struct command export_command = {
    "export", "write a trace as HTML, Perfetto, pprof, folded stacks or CSV", help, run};
