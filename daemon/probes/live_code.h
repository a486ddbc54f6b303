/* Compares a process's code with its file before a probe is trusted. */
#pragma once

#include <sys/types.h>

#include "probes/plan.h"

struct live_code {
    const struct probed_call *patched; /* a function that something else has hooked, or NULL */
    bool readable;
    bool has_all_breakpoints;
};

struct live_code live_code_check(const struct probe_plan *plan, pid_t tid, uint64_t bias);
