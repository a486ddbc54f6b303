#include "space/forecast.h"

#include <math.h>

#include "base/units.h"

#define SHORTEST_WINDOW 1.0
/* A 64-bit process that grows for long runs out of memory first. */
#define VAST_HORIZON 600.0
#define HORIZON (30 * 24 * 3600.0)

void forecast_clear(struct forecast *forecast)
{
    for (enum headroom which = 0; which < HEADROOM_COUNT; which++)
        trend_clear(&forecast->trends[which]);
}

void forecast_add(struct forecast *forecast, uint64_t awake_ns, const struct room *room)
{
    const double headroom[HEADROOM_COUNT] = {
        [HEADROOM_BYTES] = (double)room_unused(room),
        [HEADROOM_ROOMY] = (double)room->roomy,
        [HEADROOM_MAPPINGS] = fmax((double)room->max_mappings - (double)room->mappings, 0),
        [HEADROOM_GAP] = (double)room->largest_gap,
    };

    for (enum headroom which = 0; which < HEADROOM_COUNT; which++)
        trend_add(&forecast->trends[which], (double)awake_ns / NS_PER_SECOND, headroom[which]);
}

uint64_t forecast_of_seconds(double left)
{
    return left < HORIZON ? (uint64_t)(left * 1000) + 1 : 0;
}

uint64_t forecast_ms_left_plus_1(const struct forecast *forecast)
{
    double left = INFINITY, rates[HEADROOM_COUNT];

    for (enum headroom which = 0; which < HEADROOM_COUNT; which++)
        rates[which] = trend_present_rate(&forecast->trends[which], SHORTEST_WINDOW);
    /* When one gap has been filled the next is, so the largest counts only if it is being split. */
    if (rates[HEADROOM_GAP] < 2 * fmax(rates[HEADROOM_BYTES], rates[HEADROOM_ROOMY]))
        rates[HEADROOM_GAP] = 0;
    for (enum headroom which = 0; which < HEADROOM_COUNT; which++) {
        double headroom = rates[which] > 0 ? arrlast(forecast->trends[which].points).headroom : 0;

        if (rates[which] > 0 && (headroom < VAST_SPACE || headroom / rates[which] < VAST_HORIZON))
            left = fmin(left, headroom / rates[which]);
    }
    return forecast_of_seconds(left);
}
