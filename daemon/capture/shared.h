/* What the supervisor's thread and the drain's thread have in common. */
#pragma once

#include <semaphore.h>

#include "base/mailbox.h"
#include "capture/notice.h"
#include "capture/programs.h"
#include "capture/selection.h"
#include "symbols/registry.h"

struct watch_link {
    struct selection selection;
    uint32_t max_stack_nodes; /* for each process */
    uint64_t growth_time_ns;  /* 0 flags no growth */
    uint64_t auto_trace_ns;
    uint64_t ring_size; /* while no malloc is traced */
    struct mailbox to_keeper;
};

struct capture {
    struct watch_link *watch;  /* NULL in a recording */
    struct programs *programs; /* NULL if there is only /proc */
    bool probes_heap;
    bool probes_runtime;
    bool takes_samples; /* set before capture_load() */
    sem_t caught_up;    /* the drain's answer to NOTICE_LAST_LOOK */
    struct space_options space;
    struct module_registry *modules;
    struct mailbox to_drain;
    /* The drain passes on the kernel's notices that call for a look at the process. */
    struct mailbox to_supervisor;
};

void capture_init(struct capture *capture, const struct thresholds *thresholds);
/* Loads BPF. It steps down to what the kernel allows, and says so. */
int capture_load(struct capture *capture, uint64_t ring_size, bool probes_heap);
/* Only once the supervisor and the drain have gone, and all that holds a module. */
void capture_destroy(struct capture *capture);
