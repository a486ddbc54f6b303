#include "view/report.h"
#include "base/containers.h"
#include "base/log.h"
#include "cli/question_options.h"
#include "model/gate.h"
#include "model/words.h"

static const char help[] =
    "usage: memtraced report FILE [OPTIONS]\n\n"
    "Shows a trace's totals, heap errors, leak suspects and largest holders. FILE may be gzipped,\n"
    "or - for standard input.\n\n"
    "      --json              for scripts: every stack that holds something, whole\n" QUESTION_HELP
    "      --group-by WHAT     stack (the default), function, library or thread\n"
    "      --fail-if-grown SIZE\n"
    "                          exit with 1 if some kind has grown by more than this\n"
    "      --top N             how many holders to show per process (default: 10; 0 for all)\n"
    "      --frames N          how many frames to show per stack (default: 12; 0 for all)\n"
    "      --all               include the stacks that hold nothing any more, and every\n"
    "                          process and address space in full\n";

struct settings {
    struct report_options report;
    struct question question;
    uint64_t most_growth;
    bool is_gate;
    bool json;
};

static int take_option(struct settings *settings, int option, const char *value)
{
    static const char *const groupings[GROUPING_COUNT + 1] = {"stack", "function", "library",
                                                              "thread"};
    int choice = 0, status;

    switch (option) {
    case 't':
        return take_limit(&report_command, "--top", value, &settings->report.max_stacks);
    case 'f':
        return take_limit(&report_command, "--frames", value, &settings->report.max_frames);
    case 'g':
        status = take_choice(&report_command, "--group-by", value, groupings, &choice);
        settings->question.grouping = (enum grouping)choice;
        return status;
    case 'F':
        settings->is_gate = true;
        return parse_size(value, &settings->most_growth)
                   ? 0
                   : usage_error(&report_command,
                                 "--fail-if-grown takes a size, such as 64M, not '%s'", value);
    case 'A':
        settings->report.all_stacks = true;
        return 0;
    case 'j':
        settings->json = true;
        return 0;
    default:
        return take_question_option(&report_command, &settings->question, option, value);
    }
}

static int parse(struct settings *settings, int argc, char **argv)
{
    static const struct option options[] = {
        QUESTION_OPTIONS,
        {"json", no_argument, NULL, 'j'},
        {"group-by", required_argument, NULL, 'g'},
        {"fail-if-grown", required_argument, NULL, 'F'},
        {"top", required_argument, NULL, 't'},
        {"frames", required_argument, NULL, 'f'},
        {"all", no_argument, NULL, 'A'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };

    for (int option; (option = next_option(&report_command, argc, argv, ":" QUESTION_LETTERS "h",
                                           options)) >= 0;) {
        if (take_option(settings, option, optarg))
            return EXIT_USAGE;
    }
    if (optind != argc - 1)
        return usage_error(&report_command, "give one trace file");
    return check_question(&report_command, &settings->question);
}

static bool has_sure_totals(const struct study *study)
{
    const struct model *model = study->model;

    return model->ended && !model->tick.lost_events && !model->totals_spoiled &&
           !(model->tick.lost_stacks && study->question->frames) &&
           (!study->base || has_sure_totals(study->base));
}

/* A gate that cannot tell does not pass. */
static int pass_gate(const struct study *study, uint64_t most)
{
    struct question by_stack = *study->question;
    struct study ungrouped = *study, base = study->base ? *study->base : *study;

    by_stack.grouping = BY_STACK;
    ungrouped.question = base.question = &by_stack;
    ungrouped.base = study->base ? &base : NULL;
    struct growth_found found = gate_most_grown(&ungrouped);
    struct label (*format)(uint64_t) = kind_has_bytes(found.kind) ? format_size : format_count;

    fflush(stdout);
    if (found.amount > 0 && (uint64_t)found.amount > most)
        return log_error(EXIT_FAILURE, "%s grew by %s, which is more than %s",
                         kind_terms[found.kind].key, format((uint64_t)found.amount).text,
                         format(most).text);
    if (!found.is_measured || !has_sure_totals(study))
        return log_error(EXIT_FAILURE, "--fail-if-grown cannot tell: %s",
                         found.is_measured ? "the trace is incomplete"
                                           : "what was asked about was not measured");
    return EXIT_SUCCESS;
}

static int report(struct settings *settings, const char *path)
{
    const struct question *question = &settings->question;
    bool is_plain = !question_reshapes(question);
    struct study *study =
        study_new(path, question,
                  (struct history){.most_checkpoints =
                                       question_compares(question) ? 0 : SUSPECT_CHECKPOINTS});

    if (!study)
        return EXIT_FAILURE;
    struct suspect *suspects = suspects_of(study);
    settings->report.at_peak = question->at_peak;
    settings->report.study = study;
    settings->report.suspects = suspects;
    if (settings->json)
        report_json(stdout, study->model, &settings->report);
    else if (is_plain && !question->kinds)
        report_text(stdout, study->model, &settings->report);
    else
        report_answer_text(stdout, &settings->report);
    int status = settings->is_gate ? pass_gate(study, settings->most_growth) : EXIT_SUCCESS;
    arrfree(suspects);
    study_free(study);
    return status;
}

static int run(int argc, char **argv)
{
    struct settings settings = {.report = {.max_stacks = 10, .max_frames = 12, .max_parts = 2},
                                .question = NO_QUESTION};
    int status = parse(&settings, argc, argv) ?: report(&settings, argv[optind]);

    question_clear(&settings.question);
    return status;
}

const struct command report_command = {
    "report", "show which code holds which bytes, and what has grown", help, run};
