/* One figure over the last minute, as a growable array. */
#pragma once

#include <stdint.h>

#include "base/units.h"

#define RECENT_NS (60 * NS_PER_SECOND)

struct level {
    uint64_t time;
    uint64_t bytes;
};

void levels_add(struct level **levels, struct level level);
/* Since a minute before `now`, or since the first if that is later. */
int64_t levels_change(const struct level *levels, uint64_t now);
