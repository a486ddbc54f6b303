/* Plays a trace that is in memory forwards, and keeps what a live view shows of the way there. */
#pragma once

#include "model/figures.h"

struct replay {
    const uint8_t *at, *end;
    struct model *model;
};

/* All zeroes is an empty one. */
struct story {
    struct replay now;
    /* For one process, unless `process` is 0: */
    uint64_t process;
    struct replay earlier; /* a minute before */
    struct story_point {
        uint64_t time;
        struct figures figures;
    } *history;
};

/* `records` is a growable array, which must last as long as the story. */
void story_begin(struct story *story, const uint8_t *records, uint64_t process);
/* Takes in every tick up to that time. */
void story_advance(struct story *story, uint64_t time);
void story_clear(struct story *story);
/* NULL before it has begun. */
const struct model_process *story_process(const struct story *story, const struct replay *replay);
