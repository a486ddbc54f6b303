#include "view/verdict.h"

#include <inttypes.h>

#include "base/containers.h"
#include "model/estimates.h"
#include "model/words.h"
#include "view/alert_text.h"
#include "view/space_text.h"

/* From the least to the most pressing. */
enum trouble {
    TROUBLE_NONE,
    TROUBLE_SUSPECT,
    TROUBLE_FORECAST,
    TROUBLE_WARNING,
    TROUBLE_CRITICAL,
    TROUBLE_HEAP_ERROR,
    TROUBLE_OOM
};

char **describe_gaps(const struct model *model)
{
    const struct tick_record *tick = &model->tick;
    char **gaps = NULL;

    if (!model->ended)
        arrput(gaps, must_strdup("the trace ends early."));
    if (tick->lost_events)
        arrput(gaps, must_format("%s event%s lost, so totals may be too high or too low.",
                                 format_count(tick->lost_events).text, plural(tick->lost_events)));
    if (tick->lost_stacks)
        arrput(gaps, must_format("%s stack%s lost. Their bytes stand under [unknown].",
                                 format_count(tick->lost_stacks).text, plural(tick->lost_stacks)));
    if (model->totals_spoiled)
        arrput(gaps, must_strdup("some calls were not seen; the notes below say why."));
    return gaps;
}

/* "3.0 MiB in 30 blocks", for the caller to free. */
static char *describe_held(struct amount held, enum kind kind, uint64_t error)
{
    return must_format("%s%s%s %s%s%s", kind_has_bytes(kind) ? format_size(held.bytes).text : "",
                       kind_has_bytes(kind) ? " in " : "", format_count(held.count).text,
                       kind_terms[kind].prose, plural(held.count), format_error(error).text);
}

char *describe_suspect(const struct suspect *suspect)
{
    double per_minute = suspect->per_second * 60;
    bool is_slow = per_minute < (kind_has_bytes(suspect->kind) ? KIB : 10);
    uint64_t rate = (uint64_t)(per_minute * (is_slow ? 60 : 1));
    char *held = describe_held(suspect->held, suspect->kind, suspect->error);
    char *text =
        suspect->is_still_growing
            ? must_format("grows by about %s %s, and holds %s",
                          (kind_has_bytes(suspect->kind) ? format_size : format_count)(rate).text,
                          is_slow ? "an hour" : "a minute", held)
            : must_format("grew for most of the time, then levelled off at %s", held);

    free(held);
    return text;
}

/* The first change to the highest level that it ever had; NULL if that is ok. */
static const struct risk_record *worst_change(const struct model_process *process)
{
    const struct risk_record *worst = NULL;

    array_for_each (change, process->kept[KEPT_RISKS])
        worst = change->risk.risk > (worst ? worst->risk : RISK_OK) ? &change->risk : worst;
    return worst;
}

static const struct suspect *first_suspect(const struct suspect *suspects,
                                           const struct model_process *process, enum kind kind)
{
    size_t count;

    for (const struct suspect *suspect = suspects_in(suspects, process, &count); count--;
         suspect++) {
        if (kind == KIND_COUNT || suspect->kind == kind)
            return suspect;
    }
    return NULL;
}

static enum trouble trouble_of(const struct model_process *process, const struct suspect *suspect)
{
    const struct space_record *space = model_space(process);
    const struct risk_record *worst = worst_change(process);

    if (process->first_oom || process->kept[KEPT_HEAP_ERRORS])
        return process->first_oom ? TROUBLE_OOM : TROUBLE_HEAP_ERROR;
    if (worst)
        return worst->risk == RISK_CRITICAL ? TROUBLE_CRITICAL : TROUBLE_WARNING;
    if (space && space->ms_left_plus_1)
        return TROUBLE_FORECAST;
    return suspect && suspect->is_still_growing ? TROUBLE_SUSPECT : TROUBLE_NONE;
}

static enum kind kind_to_blame(const struct model_process *process, enum subject subject)
{
    const struct space_record *space = model_space(process);
    uint64_t heap = totals_live(&process->books[KIND_NATIVE].totals).bytes;

    if (subject == SUBJECT_JNI_GLOBAL || subject == SUBJECT_JNI_WEAK)
        return subject == SUBJECT_JNI_GLOBAL ? KIND_JNI_GLOBAL : KIND_JNI_WEAK;
    if (subject == SUBJECT_BITMAPS || subject == SUBJECT_JAVA_HEAP)
        return subject == SUBJECT_BITMAPS ? KIND_BITMAP : KIND_JAVA_LARGE;
    if (subject == SUBJECT_DESCRIPTORS)
        return KIND_COUNT;
    return heap && (subject == SUBJECT_MEMORY || !space || heap > space->used / 2 ||
                    space->cause == CAUSE_HEAP_LEAK)
               ? KIND_NATIVE
               : KIND_MMAP;
}

/* What has filled something up is its largest holder, however that came by it. */
static void blame_largest(struct verdict *verdict, const struct study *study,
                          const struct suspect *suspects, enum kind kind)
{
    if (kind == KIND_COUNT || !model_measures(verdict->process, kind))
        return;
    struct holders holders = holders_live(study->model, &verdict->process->books[kind], false);
    const struct holder *largest = holders.list;
    const struct suspect *suspect = first_suspect(suspects, verdict->process, kind);

    verdict->kind = kind;
    if (largest && suspect && suspect->is_still_growing &&
        suspect->held.bytes >= largest->held.bytes / 10) {
        verdict->stack = suspect->stack;
        verdict->blame = describe_suspect(suspect);
    } else if (largest && holder_is_shown(largest, false)) {
        char *held = describe_held(
            largest->held, kind,
            is_estimated(verdict->process, kind) ? holder_error(verdict->process, largest) : 0);

        verdict->stack = largest->stack;
        verdict->row = largest->row;
        verdict->blame = must_format("holds the most: %s", held);
        free(held);
    }
    holders_free(&holders);
}

static const struct refusal_record *fatal_refusal(const struct model_process *process)
{
    const struct refusal_record *last = NULL;

    map_for_each (refusal, process->refusals) {
        if (refusal->value.reason != REFUSAL_OTHER && (!last || refusal->value.time > last->time))
            last = &refusal->value;
    }
    return last;
}

static void judge_space(struct verdict *verdict, const struct model *model, const char *who)
{
    const struct model_process *process = verdict->process;
    const struct space_record *space = model_space(process);
    const struct risk_record *worst = worst_change(process);
    const struct refusal_record *refusal =
        worst && worst->risk == RISK_CRITICAL ? fatal_refusal(process) : NULL;
    struct label end = format_duration(model_age(model, process, 0));

    if (refusal)
        verdict->headline =
            must_format("%s ran out of address space after %s: a mapping of %s was refused.", who,
                        format_duration(refusal->time).text, format_size(refusal->size).text);
    else if (space->ms_left_plus_1)
        verdict->headline =
            must_format("%s is running out of address space: after %s, about %s was left.", who,
                        end.text, format_duration((space->ms_left_plus_1 - 1) * NS_PER_MS).text);
    else
        verdict->headline = must_format("%s %s short of address space after %s.", who,
                                        space->risk ? "has been" : "was for a time",
                                        worst ? format_duration(worst->time).text : end.text);
    bool has_cause = space->cause;
    verdict->detail = must_format(
        "%s of %s is mapped, and the largest gap is %s.%s%s%s%s%s", format_size(space->used).text,
        format_size(space->limit).text, format_size(space->largest_free).text,
        has_cause ? " The likely cause is " : "", has_cause ? cause_terms[space->cause].prose : "",
        has_cause ? ". The usual remedy: " : "", has_cause ? cause_terms[space->cause].advice : "",
        has_cause ? "." : "");
}

static void judge_error(struct verdict *verdict, const char *who)
{
    const struct model_process *process = verdict->process;
    const struct record *error = model_first_oom(process) ?: process->kept[KEPT_HEAP_ERRORS];
    if (!error)
        return;
    bool is_oom = error->type == RECORD_OOM;
    verdict->headline = is_oom ? must_format("%s threw an OutOfMemoryError after %s: %s.", who,
                                             format_duration(error->oom.time).text,
                                             oom_terms[error->oom.verdict].prose)
                               : must_format("%s made a heap error after %s: %s.", who,
                                             format_duration(error->heap_error.time).text,
                                             heap_error_terms[error->heap_error.kind].prose);
    verdict->detail = must_strdup(error->text[0]);
    verdict->kind = is_oom ? KIND_JAVA_LARGE : KIND_NATIVE;
    verdict->stack = (uint32_t)(is_oom ? error->oom.stack : error->heap_error.stack);
}

static const struct model_process *
most_troubled(const struct study *study, const struct suspect *suspects, enum trouble *worst)
{
    const struct model_process *found = NULL;

    double weight = -1;

    study_for_each_process (process, study) {
        const struct suspect *suspect = first_suspect(suspects, process, KIND_COUNT);
        enum trouble trouble = trouble_of(process, suspect);
        double own = trouble == TROUBLE_SUSPECT && suspect
                         ? suspect->per_second
                         : (double)process->books[KIND_NATIVE].peak.bytes;

        if (trouble > *worst || (trouble == *worst && own >= weight)) {
            found = process;
            *worst = trouble;
            weight = own;
        }
    }
    return found;
}

struct verdict verdict_of(const struct study *study, const struct suspect *suspects)
{
    enum trouble trouble = TROUBLE_NONE;
    struct verdict verdict = {.process = most_troubled(study, suspects, &trouble)};
    const struct model_process *process = verdict.process;

    if (!process)
        return (struct verdict){.headline = must_strdup("The trace holds no process."),
                                .detail = must_strdup("")};
    const struct risk_record *worst = worst_change(process);
    const struct suspect *suspect = first_suspect(suspects, process, KIND_COUNT);
    char *who = must_format("%s (pid %" PRIu64 ")", process->name, process->record.pid);
    enum kind kind = kind_to_blame(process, worst ? (enum subject)worst->subject
                                            : trouble == TROUBLE_FORECAST ? SUBJECT_ADDRESS_SPACE
                                                                          : SUBJECT_MEMORY);

    verdict.risk = trouble >= TROUBLE_CRITICAL ? RISK_CRITICAL : trouble ? RISK_WARNING : RISK_OK;
    if (trouble >= TROUBLE_HEAP_ERROR) {
        judge_error(&verdict, who);
        kind = !process->first_oom ? KIND_COUNT : worst ? kind : KIND_JAVA_LARGE;
    } else if (worst && worst->subject) {
        verdict.headline =
            must_format("%s was flagged for its %s after %s.", who,
                        subject_terms[worst->subject].advice, format_duration(worst->time).text);
        verdict.detail = describe_risk(worst);
    } else if (trouble >= TROUBLE_FORECAST && model_space(process)) {
        judge_space(&verdict, study->model, who);
    } else if (trouble == TROUBLE_SUSPECT && suspect) {
        verdict.headline = must_format("Nothing is about to run out, but %s seems to leak.", who);
        verdict.stack = suspect->stack;
        verdict.kind = suspect->kind;
        verdict.blame = describe_suspect(suspect);
        kind = KIND_COUNT;
    }
    blame_largest(&verdict, study, suspects, kind);
    if (trouble >= TROUBLE_HEAP_ERROR && !verdict.blame && verdict.headline)
        verdict.blame = must_strdup("is where it happened");
    verdict.headline = verdict.headline
                           ?: must_format("Nothing was seen to run out or to keep growing in %s.",
                                          format_duration(study->model->tick.time).text);
    verdict.detail = verdict.detail ?: must_strdup("");
    free(who);
    return verdict;
}

void verdict_clear(struct verdict *verdict)
{
    free(verdict->headline);
    free(verdict->detail);
    free(verdict->blame);
}
