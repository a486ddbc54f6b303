/* Bounds what the probes on JNI references may cost a process that churns them. */
#pragma once

#include <stdint.h>

enum throttle_state {
    THROTTLE_FULL,
    THROTTLE_NO_STACKS,
    THROTTLE_OFF, /* for good: the counts can no longer be known */
};

/* All zeroes is a rested one. */
struct throttle {
    enum throttle_state state;
    uint64_t last_ns;
    double debt[2]; /* calls beyond the steady rate, for the stacks and for the probes */
};

/* Counts one call. Returns whether the state has changed. */
bool throttle_count(struct throttle *throttle, uint64_t time_ns);
