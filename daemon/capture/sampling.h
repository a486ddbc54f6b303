/* Decides when a process's map is worth reading again. */
#pragma once

#include "ledger/address_space.h"

#define SAMPLING_INTERVAL_MS 100

/* All zeroes is a process that has never been looked at. */
struct sampling {
    uint64_t checked_ns; /* by the monotonic clock, which stops during a suspend */
    uint64_t awake_ns;
    uint64_t sampled_ns;
    uint64_t rest_ns;
    uint64_t size;
    bool was_stopped;
    bool is_wanted;
};

/* The sample has no snapshot if none was due, or the process has gone. */
struct space_sample sampling_poll(struct sampling *sampling, pid_t pid, pid_t tid, bool force);
