#include "model/figures.h"

#include <stdio.h>
#include <sys/param.h>

#include "base/containers.h"
#include "model/estimates.h"
#include "model/java.h"

static void add_space(struct figures *figures, const struct model_process *process)
{
    const struct space_record *space = model_space(process);

    if (!space)
        return;
    figures_set(figures, FIGURE_USED, space->used);
    figures_set(figures, FIGURE_LIMIT, space->limit);
    figures_set(figures, FIGURE_GAP, space->largest_free);
    figures_set(figures, FIGURE_MAPPINGS, space->mappings);
    figures_set(figures, FIGURE_NATIVE, 0);
    if (space->resident_plus_1)
        figures_set(figures, FIGURE_RESIDENT, space->resident_plus_1 - 1);
    if (space->threads)
        figures_set(figures, FIGURE_THREADS, space->threads);
    array_for_each (detail, process->kept[KEPT_SPACE]) {
        if (detail->type == RECORD_REGION && detail->region.region == REGION_NATIVE_HEAP)
            figures_set(figures, FIGURE_NATIVE, detail->region.bytes - detail->region.inaccessible);
    }
}

static void add_references(struct figures *figures, enum figure figure,
                           struct reference_count references)
{
    if (references.is_measured)
        figures_set(figures, figure, references.count);
    if (references.is_lower_bound)
        figures->lower_bounds |= 1U << figure;
}

static void add_java(struct figures *figures, const struct model_process *process)
{
    struct java_summary java = java_outline_of(process);

    if (java.last_collection) {
        figures_set(figures, FIGURE_JAVA, java.last_collection->used);
        figures_set(figures, FIGURE_JAVA_LIMIT, java.last_collection->limit);
    }
    if (java.has_bitmaps)
        figures_set(figures, FIGURE_BITMAPS,
                    totals_live(&process->books[KIND_BITMAP].totals).bytes);
    add_references(figures, FIGURE_JNI_GLOBAL, java_references(process, KIND_JNI_GLOBAL));
    add_references(figures, FIGURE_JNI_WEAK, java_references(process, KIND_JNI_WEAK));
    if (java.bitmaps_are_lower_bound)
        figures->lower_bounds |= 1U << FIGURE_BITMAPS;
}

void figures_set_vitals(struct figures *figures, const struct vitals_record *vitals)
{
    figures_set(figures, FIGURE_RESIDENT, vitals->resident);
    figures_set(figures, FIGURE_ANONYMOUS, vitals->anonymous);
    figures_set(figures, FIGURE_SWAPPED, vitals->swapped);
    figures_set(figures, FIGURE_THREADS, vitals->threads);
    if (vitals->descriptors_plus_1)
        figures_set(figures, FIGURE_DESCRIPTORS, vitals->descriptors_plus_1 - 1);
}

struct figures figures_of(const struct model_process *process)
{
    struct figures figures = {0};

    add_space(&figures, process);
    add_java(&figures, process);
    if (process->vitals.process)
        figures_set_vitals(&figures, &process->vitals);
    if (process->record.flags & PROCESS_HEAP_PROBED && !process->tracing.until) {
        figures_set(&figures, FIGURE_TRACED,
                    totals_live(&process->books[KIND_NATIVE].totals).bytes);
        figures.lower_bounds |=
            process->record.flags & (PROCESS_FROM_START | PROCESS_HAS_EARLIER_BLOCKS)
                ? 0
                : 1U << FIGURE_TRACED;
        figures.traced_error = estimate_error(process->record.sample_interval,
                                              totals_live(&process->books[KIND_NATIVE].totals));
    }
    return figures;
}

static void add_outlook(struct summary *summary, const struct model_process *process)
{
    const struct space_record *space = model_space(process);
    const struct outlook_record *other = &process->outlook;

    memcpy(summary->risks, process->risks, sizeof(summary->risks));
    summary->risk = model_risk(process);
    if (process->record.ending)
        return;
    summary->ms_left_plus_1 = space ? space->ms_left_plus_1 : 0;
    if (other->ms_left_plus_1 &&
        (!summary->ms_left_plus_1 || other->ms_left_plus_1 < summary->ms_left_plus_1)) {
        summary->ms_left_plus_1 = other->ms_left_plus_1;
        summary->left_is_upper_bound = other->subject != SUBJECT_DESCRIPTORS;
    }
}

struct summary summary_of(const struct model *model, const struct model_process *process)
{
    uint64_t now = model_age(model, process, 0);
    struct summary summary = {
        .id = process->record.id,
        .record = process->record,
        .figures = figures_of(process),
        .has_trend = process->levels && now >= process->levels[0].time + NS_PER_SECOND,
        .trend = levels_change(process->levels, now),
        .is_incomplete = model->tick.lost_events || model->totals_spoiled,
    };

    snprintf(summary.name, sizeof(summary.name), "%s", process->name);
    add_outlook(&summary, process);
    return summary;
}
