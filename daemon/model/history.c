#include "model/history.h"

#include <sys/param.h>

#include "base/containers.h"

#define FIRST_SPACING (50 * NS_PER_MS)
#define FEWEST_CHECKPOINTS 16
#define ROOMY_SIZE (24 * MIB)
#define MOST_POINTS 400000

void history_clear(struct history *history)
{
    array_for_each (checkpoint, history->checkpoints)
        arrfree(checkpoint->counts);
    array_for_each (process, history->processes) {
        array_for_each (picture, process->pictures)
            free(picture->cells);
        arrfree(process->pictures);
        arrfree(process->points);
    }
    arrfree(history->checkpoints);
    arrfree(history->processes);
    arrfree(history->earlier);
    arrfree(history->is_changed);
    arrfree(history->touched);
}

const struct process_history *history_of(const struct history *history,
                                         const struct model_process *process)
{
    static const struct process_history none;

    return process->record.id < arrlenu(history->processes)
               ? &history->processes[process->record.id]
               : &none;
}

bool checkpoint_next(const struct checkpoint *checkpoint, const uint8_t **at,
                     struct counts_record *counts)
{
    const uint8_t *end = checkpoint->counts + arrlen(checkpoint->counts);
    struct record record;

    *at = *at ?: checkpoint->counts;
    if (*at >= end || !record_decode(at, end, &record))
        return false;
    *counts = record.counts;
    return true;
}

/* The later one takes over the accounts that it does not have. */
static void absorb(struct checkpoint *later, struct checkpoint *earlier)
{
    const uint8_t *old_at = NULL, *new_at = NULL;
    struct counts_record old, new;
    bool has_old = checkpoint_next(earlier, &old_at, &old),
         has_new = checkpoint_next(later, &new_at, &new);
    uint8_t *both = NULL;

    while (has_old || has_new) {
        bool takes_new = has_new && (!has_old || new.account <= old.account);

        record_append(&both, RECORD_COUNTS, takes_new ? &new : &old, sizeof(new), NULL, NULL);
        if (!takes_new || (has_old && old.account == new.account))
            has_old = checkpoint_next(earlier, &old_at, &old);
        if (takes_new)
            has_new = checkpoint_next(later, &new_at, &new);
    }
    arrfree(earlier->counts);
    arrfree(later->counts);
    later->counts = both;
}

/* Of the times in one stretch of the grid, the last is kept. */
static bool share_stretch(uint64_t a, uint64_t b, uint64_t spacing)
{
    return a / spacing == b / spacing;
}

static void thin_pictures(struct history_picture *pictures, uint64_t spacing)
{
    size_t kept = 0;

    array_for_each (picture, pictures) {
        if (picture != &arrlast(pictures) && share_stretch(picture->time, picture[1].time, spacing))
            free(picture->cells);
        else
            pictures[kept++] = *picture;
    }
    if (pictures)
        stbds_header(pictures)->length = kept;
}

static bool is_too_much(const struct history *history)
{
    size_t count = arrlenu(history->checkpoints), size = 0;

    array_for_each (checkpoint, history->checkpoints)
        size += arrlenu(checkpoint->counts);
    return count > history->most_checkpoints ||
           (size > ROOMY_SIZE && count > 2 * FEWEST_CHECKPOINTS);
}

static void thin_checkpoints(struct history *history)
{
    struct checkpoint *all = history->checkpoints;
    size_t kept = 0;

    history->spacing *= 2;
    array_for_each (checkpoint, all) {
        if (checkpoint != &arrlast(all) &&
            share_stretch(checkpoint->time, checkpoint[1].time, history->spacing))
            absorb(checkpoint + 1, checkpoint);
        else
            all[kept++] = *checkpoint;
    }
    arrsetlen(history->checkpoints, kept);
    array_for_each (process, history->processes)
        thin_pictures(process->pictures, history->spacing);
}

static void take_checkpoint(struct history *history, const struct model *model)
{
    struct checkpoint checkpoint = {.time = model->tick.time};

    for (size_t id = 1; id < MIN(arrlenu(history->is_changed), arrlenu(model->accounts)); id++) {
        if (!history->is_changed[id])
            continue;
        const struct totals *totals = &model->accounts[id].totals;
        struct counts_record counts = {id,
                                       totals->added.count,
                                       totals->added.bytes,
                                       totals->removed.count,
                                       totals->removed.bytes,
                                       0};

        RECORD_APPEND(&checkpoint.counts, RECORD_COUNTS, counts, NULL);
        history->is_changed[id] = false;
    }
    arrput(history->checkpoints, checkpoint);
    array_for_each (process, history->processes) {
        const struct record *space =
            process->has_new_picture
                ? model->processes[process - history->processes].kept[KEPT_SPACE]
                : NULL;

        if (space && *space->text[0])
            arrput(process->pictures,
                   ((struct history_picture){checkpoint.time, must_strdup(space->text[0])}));
        process->has_new_picture = false;
    }
    while (is_too_much(history) && history->spacing < UINT64_MAX / 2)
        thin_checkpoints(history);
}

static void thin_points(struct history *history)
{
    history->point_spacing = MAX(history->point_spacing * 2, 4 * FIRST_SPACING);
    history->point_count = 0;
    array_for_each (process, history->processes) {
        size_t kept = 0;

        array_for_each (point, process->points) {
            if (point == &arrlast(process->points) ||
                !share_stretch(point->time, point[1].time, history->point_spacing))
                process->points[kept++] = *point;
        }
        arrsetlen(process->points, kept);
        /* One for each process cannot be thinned away, so it does not count. */
        history->point_count += kept - (kept > 0);
    }
}

static void take_points(struct history *history, const struct model *model)
{
    array_for_each (id, history->touched) {
        const struct model_process *process = &model->processes[*id];
        struct process_history *own = &history->processes[*id];
        const struct totals *heap = &process->books[KIND_NATIVE].totals;
        struct history_point point = {model->tick.time, figures_of(process), heap->added,
                                      heap->removed, model_risk(process)};

        own->is_touched = false;
        if (!point.figures.measured)
            continue;
        arrput(own->points, point);
        history->point_count++;
    }
    array_clear(history->touched);
    if (history->point_count > MOST_POINTS && history->point_spacing < UINT64_MAX / 2)
        thin_points(history);
}

static void touch(struct history *history, const struct model *model, uint64_t id, bool has_picture)
{
    if (!history->has_points || !id || id >= arrlenu(model->processes))
        return;
    while (arrlenu(history->processes) <= id)
        arrput(history->processes, (struct process_history){0});
    if (!history->processes[id].is_touched)
        arrput(history->touched, (uint32_t)id);
    history->processes[id].is_touched = true;
    history->processes[id].has_new_picture |= has_picture;
}

/* The model is as it was at the last tick, and stays so until `next`. */
static void close_tick(struct history *history, const struct model *model, uint64_t next)
{
    history->spacing = history->spacing ?: FIRST_SPACING;
    if (!history->has_passed_since && next > history->since) {
        history->has_passed_since = true;
        array_for_each (account, model->accounts)
            arrput(history->earlier, account->totals);
    }
    take_points(history, model);
    if (history->most_checkpoints && !share_stretch(model->tick.time, next, history->spacing))
        take_checkpoint(history, model);
}

void history_observe(struct history *history, const struct model *model,
                     const struct record *record)
{
    if (!record) {
        close_tick(history, model, UINT64_MAX);
    } else if (model->past_limit) {
        return;
    } else if (record->type == RECORD_COUNTS && record->counts.account < arrlenu(model->accounts)) {
        while (arrlenu(history->is_changed) <= record->counts.account)
            arrput(history->is_changed, false);
        history->is_changed[record->counts.account] |=
            history->has_turnover || record->counts.allocs != record->counts.frees ||
            record->counts.allocated_bytes != record->counts.freed_bytes;
        touch(history, model, model->accounts[record->counts.account].record.process, false);
    } else if (record->type == RECORD_TICK && record->tick.time <= model->time_limit) {
        close_tick(history, model, record->tick.time);
    } else if (record->type >= RECORD_SPACE && record->type < RECORD_TYPE_COUNT) {
        touch(history, model, record->fields[0], record->type == RECORD_SPACE);
    }
}
