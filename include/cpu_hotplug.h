/* What the BPF programs and the daemon share about CPUs that go offline and come back, as all but
 * the first do in a deep suspend. The kernel drops a CPU's perf events then, for good. */
#pragma once

#include <linux/types.h>

/* The most that a kernel can be built for. */
#define MAX_CPUS 8192

/* A CPU's perf event is live while the two are equal. */
struct cpu_hotplug {
    __u32 generation;        /* BPF adds one at each step of going offline or online */
    __u32 opened_generation; /* the daemon's reading of that, before it last opened the event */
};
