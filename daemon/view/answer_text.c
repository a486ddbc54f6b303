/* The report when a question reshapes it: only the holders, and how they differ. */
#include <sys/param.h>

#include "base/containers.h"
#include "model/estimates.h"
#include "model/words.h"
#include "view/print.h"
#include "view/report.h"

static struct label format_signed(uint64_t amount, bool is_size, bool has_sign)
{
    bool is_negative = (int64_t)amount < 0;
    struct label plain = (is_size ? format_size : format_count)(is_negative ? -amount : amount),
                 label;

    snprintf(label.text, sizeof(label.text), "%s%.30s",
             is_negative          ? "-"
             : has_sign && amount ? "+"
                                  : "",
             plain.text);
    return label;
}

/* "+3.0 MiB in +30 blocks (1.0 MiB to 4.0 MiB)", for the caller to free. */
static char *describe(const struct model_process *process, const struct holder *holder,
                      enum kind kind, bool compares)
{
    bool is_size = kind_has_bytes(kind);
    uint64_t before = is_size ? holder->before.bytes : holder->before.count;
    uint64_t change = is_size ? holder->held.bytes : holder->held.count;
    char range[96] = "";

    if (compares)
        snprintf(range, sizeof(range), " (%s to %s)", format_signed(before, is_size, false).text,
                 format_signed(before + change, is_size, false).text);
    return must_format(
        "%s%s%s %s%s%s%s", is_size ? format_signed(holder->held.bytes, true, compares).text : "",
        is_size ? " in " : "", format_signed(holder->held.count, false, compares).text,
        kind_terms[kind].prose, plural((uint64_t)llabs((int64_t)holder->held.count)), range,
        format_error(is_estimated(process, kind) ? holder_error(process, holder) : 0).text);
}

static void print_holder(FILE *out, const struct model_process *process,
                         const struct holder *holder, size_t rank, enum kind kind,
                         const struct report_options *options)
{
    char *amount = describe(process, holder, kind, question_compares(options->study->question));

    print_line(out, "  %3zu. %s%s%s", rank, amount, holder->label ? "  " : "", holder->label ?: "");
    free(amount);
    if (holder->label)
        return;
    if (holder->row)
        print_line(out, "        %s %s", row_terms[holder->row].key, row_terms[holder->row].prose);
    else
        print_stack(out, holder->model, holder->stack, kind, options->max_frames);
}

/* From the largest of that sign. */
static void print_side(FILE *out, const struct model_process *process,
                       const struct holders *holders, enum kind kind, bool has_shrunk,
                       const struct report_options *options)
{
    size_t count = arrlenu(holders->list), shown = 0;

    for (size_t i = 0; i < count; i++) {
        const struct holder *holder = &holders->list[has_shrunk ? count - 1 - i : i];

        if (!holder_is_shown(holder, options->all_stacks) ||
            has_shrunk != ((int64_t)(holder->held.bytes ?: holder->held.count) < 0))
            continue;
        if (!shown && has_shrunk)
            print_line(out, "    Shrunk");
        if (shown++ < options->max_stacks)
            print_holder(out, process, holder, shown, kind, options);
    }
    if (shown > options->max_stacks)
        print_line(out, "       ... and %s more (--top)",
                   format_count(shown - options->max_stacks).text);
}

static bool has_any(const struct holders *holders, const struct report_options *options)
{
    array_for_each (holder, holders->list) {
        if (holder_is_shown(holder, options->all_stacks))
            return true;
    }
    return false;
}

static bool print_process(FILE *out, const struct model_process *process,
                          const struct report_options *options)
{
    const struct study *study = options->study;
    bool is_named = false;

    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct holders holders = study_has_kind(study, process, kind)
                                     ? study_holders(study, process, kind)
                                     : (struct holders){0};

        if (has_any(&holders, options)) {
            char *total =
                describe(process, &holders.total, kind, question_compares(study->question));

            fputc('\n', out);
            if (!is_named)
                report_identity(
                    out, process,
                    study->base && !study->partners[process->record.id] ? "; not in the base" : "");
            is_named = true;
            print_line(out, "  %s: %s", kind_terms[kind].advice, total);
            free(total);
            print_side(out, process, &holders, kind, false, options);
            print_side(out, process, &holders, kind, true, options);
        }
        holders_free(&holders);
    }
    return is_named;
}

void report_answer_text(FILE *out, const struct report_options *options)
{
    const struct study *study = options->study;
    const struct question *question = study->question;
    bool has_printed = false;

    report_heading(out, study->model);
    if (question->since != NO_TIME)
        print_line(out, "What has changed since %s.", format_duration(question->since).text);
    if (study->base)
        print_line(out, "Compared with %s%s", study->base->path,
                   model_is_complete(study->base->model) ? "." : ", which is INCOMPLETE.");
    study_for_each_process (process, study)
        has_printed |= print_process(out, process, options);
    if (!has_printed)
        print_line(out, question_compares(question) ? "Nothing that was asked about differs."
                                                    : "Nothing that was asked about is live.");
}
