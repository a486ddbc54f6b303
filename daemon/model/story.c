#include "model/story.h"

#include "base/containers.h"

/* Names come some time after their frames, so they are all taken in first. */
static struct replay replay_of(const uint8_t *records)
{
    struct replay replay = {records, records + arrlen(records), model_new()};
    struct record record;

    for (const uint8_t *at = records; at < replay.end && record_decode(&at, replay.end, &record);) {
        if (model_is_naming(record.type) && !model_apply_record(replay.model, &record))
            break;
    }
    return replay;
}

/* Takes in one tick. Returns false if there is none up to that time. */
static bool step(struct replay *replay, uint64_t time)
{
    bool has_ticked = false;
    struct record record;

    for (const uint8_t *next = replay->at; next < replay->end; replay->at = next) {
        bool is_sound = record_decode(&next, replay->end, &record);

        if (is_sound && record.type == RECORD_TICK && (has_ticked || record.tick.time > time))
            break;
        if (!is_sound ||
            (!model_is_naming(record.type) && !model_apply_record(replay->model, &record)))
            next = replay->end;
        has_ticked |= is_sound && record.type == RECORD_TICK;
    }
    return has_ticked;
}

void story_begin(struct story *story, const uint8_t *records, uint64_t process)
{
    story_clear(story);
    story->now = replay_of(records);
    story->process = process;
    if (process)
        story->earlier = replay_of(records);
}

const struct model_process *story_process(const struct story *story, const struct replay *replay)
{
    return story->process && story->process < arrlenu(replay->model->processes)
               ? &replay->model->processes[story->process]
               : NULL;
}

void story_advance(struct story *story, uint64_t time)
{
    const struct model_process *process;

    while (step(&story->now, time)) {
        if (!(process = story_process(story, &story->now)))
            continue;
        struct story_point point = {story->now.model->tick.time, figures_of(process)};
        if (!story->history ||
            memcmp(&point.figures, &arrlast(story->history).figures, sizeof(point.figures)) != 0)
            arrput(story->history, point);
    }
    if (!(process = story_process(story, &story->now)))
        return;
    uint64_t age = model_age(story->now.model, process, 0);
    while (age > RECENT_NS && step(&story->earlier, age - RECENT_NS))
        continue;
}

void story_clear(struct story *story)
{
    model_free(story->now.model);
    model_free(story->earlier.model);
    arrfree(story->history);
    *story = (struct story){0};
}
