/* How long an address space will last at its present trend. */
#pragma once

#include "space/room.h"
#include "space/trend.h"

/* What can run out. */
enum headroom {
    HEADROOM_BYTES,
    HEADROOM_ROOMY,
    HEADROOM_MAPPINGS,
    HEADROOM_GAP,
    HEADROOM_COUNT
};

/* All zeroes is an empty history. */
struct forecast {
    struct trend trends[HEADROOM_COUNT];
};

/* `awake_ns` must stand still while the machine is suspended or the process is stopped. */
void forecast_add(struct forecast *forecast, uint64_t awake_ns, const struct room *room);
/* Milliseconds plus one; 0 if nothing is steadily running out, or not within a month. */
uint64_t forecast_ms_left_plus_1(const struct forecast *forecast);
/* The same for a time left that was worked out elsewhere. */
uint64_t forecast_of_seconds(double left);
void forecast_clear(struct forecast *forecast);
