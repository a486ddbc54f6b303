#include "view/alert_text.h"

#include <inttypes.h>

#include "base/containers.h"
#include "model/figures.h"
#include "model/words.h"
#include "view/space_text.h"

char *describe_change(const struct risk_record *change, const struct model_process *process)
{
    const struct space_record *space = model_space(process);
    char *risk = describe_risk(change);

    if (change->subject != SUBJECT_ADDRESS_SPACE || !space)
        return risk;
    char *text =
        must_format("%s; %s of %s mapped, largest gap %s%s%s", risk, format_size(space->used).text,
                    format_size(space->limit).text, format_size(space->largest_free).text,
                    space->cause ? "; likely cause: " : "",
                    space->cause ? cause_terms[space->cause].prose : "");
    free(risk);
    return text;
}

char *describe_oom(const struct record *error)
{
    return must_format("OutOfMemoryError, %s: %s", oom_terms[error->oom.verdict].prose,
                       error->text[0]);
}

char *describe_tracing(const struct model_process *process)
{
    struct amount live = totals_live(&process->books[KIND_NATIVE].totals);

    return must_format("malloc was traced for %s, and %s in %s block%s from that time stayed live",
                       format_duration(process->tracing.until - process->tracing.since).text,
                       format_size(live.bytes).text, format_count(live.count).text,
                       plural(live.count));
}

char *describe_ending(const struct process_record *record)
{
    const char *prose = ending_terms[record->ending].prose;

    if (record->ending == ENDING_SIGNAL)
        return must_format("%s %" PRIu64 " (%s)", prose, record->status,
                           strsignal((int)record->status));
    return record->ending == ENDING_EXIT ? must_format("%s %" PRIu64, prose, record->status)
                                         : must_strdup(prose);
}

char *describe_death(const struct model_process *process)
{
    static const enum figure told[] = {FIGURE_USED,       FIGURE_GAP,     FIGURE_ANONYMOUS,
                                       FIGURE_SWAPPED,    FIGURE_JAVA,    FIGURE_BITMAPS,
                                       FIGURE_JNI_GLOBAL, FIGURE_THREADS, FIGURE_DESCRIPTORS};
    struct figures figures = figures_of(process);
    char *text = describe_ending(&process->record);
    const char *separator = "; last seen with";

    for (const enum figure *figure = told; figure < told + COUNT_OF(told); figure++) {
        char *before = text;

        if (!figures_have(&figures, *figure))
            continue;
        text = must_format("%s%s %s %s%s", before, separator, figure_terms[*figure].prose,
                           figures_is_lower_bound(&figures, *figure) ? "at least " : "",
                           format_figure(*figure, figures.value[*figure]).text);
        separator = ",";
        free(before);
    }
    return text;
}
