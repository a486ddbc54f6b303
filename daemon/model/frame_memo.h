/* A number for each distinct frame, so that what is worked out from it is worked out once. */
#pragma once

#include "model/frames.h"

/* All zeroes is an empty one. */
struct frame_memo {
    struct model_memo {
        const struct model *model;
        uint32_t *by_id;
    } *models;
    uint32_t unkept;
};

/* It is 0 until the caller sets it, and always for a frame with no id. It holds until the next
 * call. */
uint32_t *frame_memo_of(struct frame_memo *memo, const struct model *model,
                        const struct shown_frame *frame);
void frame_memo_clear(struct frame_memo *memo);
