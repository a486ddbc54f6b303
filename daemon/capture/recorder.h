/* Puts the parts of a recording together: the supervisor, the drain and the sink. */
#pragma once

#include "capture/drain.h"
#include "capture/supervisor.h"

struct recorder_options {
    const char *path;
    struct selection selection;
    uint64_t ring_size;
    uint32_t max_stack_nodes;
    bool probes_heap;
    uint64_t sample_interval; /* 0 for no sampling */
    struct thresholds thresholds;
};

struct recorder {
    struct output_file file;
    struct capture capture;
    struct sink *sink;
    struct drain *drain;
    struct supervisor *supervisor;
    pid_t *pids;
};

/* Returns once recording has begun, and only then replaces an existing file. Call
 * recorder_destroy() even if it fails. */
int recorder_start(struct recorder *recorder, const struct recorder_options *options);
/* Removes the probes and closes the trace. The sink's model and the command's outcome remain. */
int recorder_stop(struct recorder *recorder);
void recorder_destroy(struct recorder *recorder);
