/* Puts the parts of a watch together: the watcher, the drain and the keeper. */
#pragma once

#include "capture/drain.h"
#include "capture/watcher.h"
#include "flight/keeper.h"

#define WATCH_RING_SIZE (4 * MIB)
#define WATCH_STACK_NODES 250000

struct watch_options {
    struct selection selection;
    struct thresholds thresholds;
    uint64_t ring_size; /* 0 to read /proc alone */
    uint32_t max_stack_nodes;
    uint64_t growth_time_ns;
    uint64_t auto_trace_ns; /* 0 for none */
    struct mailbox *alerts;
};

struct watch {
    struct capture capture;
    struct watch_link link;
    struct keeper *keeper;
    struct drain *drain;
    struct watcher *watcher;
};

struct watch_options watch_defaults(void);
/* Returns once every process has had its first look. Call watch_destroy() even if it fails. */
int watch_start(struct watch *watch, const struct watch_options *options);
/* Removes the probes. The keeper can still be asked, and alerts may be waiting. */
void watch_stop(struct watch *watch);
void watch_destroy(struct watch *watch);
