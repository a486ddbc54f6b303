/* How near an address space is to its end. */
#pragma once

#include "base/units.h"
#include "space/room.h"

struct thresholds {
    /* By level. The percentages hold for the count of mappings as well as for bytes. */
    uint64_t percent[RISK_COUNT];
    uint64_t gap[RISK_COUNT];
    /* A larger request may be a probe for how much can be had. */
    uint64_t ordinary_size;
};

#define WARNING_USE_PERCENT 76
#define DEFAULT_THRESHOLDS \
    ((struct thresholds){{0, WARNING_USE_PERCENT, 90}, {0, 128 * MIB, 32 * MIB}, 256 * MIB})

struct assessment {
    enum risk risk;
    enum risk_reason reason;
};

struct assessment risk_assess(const struct room *room, const struct thresholds *thresholds);

/* A level that rises at once, but falls only after five seconds well clear of its thresholds.
 * All zeroes is a fresh one. */
struct steady_risk {
    struct assessment now;
    uint64_t clear_since_ns;
    uint64_t refused_size; /* the largest ordinary request that was refused and still would be */
};

/* Both return whether the level has changed. */
bool steady_risk_update(struct steady_risk *steady, const struct room *room,
                        const struct thresholds *thresholds, uint64_t time_ns);
bool steady_risk_refuse(struct steady_risk *steady, uint64_t size,
                        const struct thresholds *thresholds);
