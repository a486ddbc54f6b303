#include "space/risk.h"

#include <sys/param.h>

#define HOLD_NS (5 * NS_PER_SECOND)
#define PERCENT_MARGIN 3

static bool reaches(uint64_t part, uint64_t whole, uint64_t percent)
{
    return (double)part * 100 >= (double)whole * (double)percent;
}

struct assessment risk_assess(const struct room *room, const struct thresholds *thresholds)
{
    for (enum risk risk = RISK_CRITICAL; risk > RISK_OK; risk--) {
        if (reaches(room->mappings, room->max_mappings, thresholds->percent[risk]))
            return (struct assessment){risk, RISK_REASON_MAPPINGS};
        if (reaches(room->used, room->limit, thresholds->percent[risk]))
            return (struct assessment){risk, RISK_REASON_USE};
        /* The gap itself: a small RLIMIT_AS leaves little room in a process that is healthy. */
        if (room->largest_gap < thresholds->gap[risk])
            return (struct assessment){risk, RISK_REASON_GAP};
    }
    return (struct assessment){RISK_OK, RISK_REASON_NONE};
}

static struct thresholds with_margin(struct thresholds thresholds)
{
    for (enum risk risk = RISK_WARNING; risk < RISK_COUNT; risk++) {
        thresholds.percent[risk] -= MIN(PERCENT_MARGIN, thresholds.percent[risk]);
        thresholds.gap[risk] += thresholds.gap[risk] / 4;
    }
    return thresholds;
}

bool steady_risk_update(struct steady_risk *steady, const struct room *room,
                        const struct thresholds *thresholds, uint64_t time_ns)
{
    struct thresholds strict = with_margin(*thresholds);
    struct assessment rising = risk_assess(room, thresholds), falling = risk_assess(room, &strict);

    if (rising.risk > steady->now.risk) {
        steady->now = rising;
        steady->clear_since_ns = 0;
        return true;
    }
    if (falling.risk >= steady->now.risk || room->largest_free < steady->refused_size) {
        steady->clear_since_ns = 0;
        return false;
    }
    steady->clear_since_ns = steady->clear_since_ns ?: time_ns;
    if (time_ns - steady->clear_since_ns < HOLD_NS)
        return false;
    *steady = (struct steady_risk){.now = falling};
    return true;
}

bool steady_risk_refuse(struct steady_risk *steady, uint64_t size,
                        const struct thresholds *thresholds)
{
    if (size > thresholds->ordinary_size)
        return false;
    steady->refused_size = MAX(steady->refused_size, size);
    steady->clear_since_ns = 0;
    if (steady->now.risk == RISK_CRITICAL)
        return false;
    steady->now = (struct assessment){RISK_CRITICAL, RISK_REASON_REFUSAL};
    return true;
}
