/* The thread that empties the ring. It merges events and notices by time, and ten times a second
 * hands what has changed to the sink. */
#pragma once

#include "capture/shared.h"
#include "capture/sink.h"

struct drain;

struct drain_options {
    uint64_t ring_size;
    uint32_t max_stack_nodes;
    uint64_t start_ns;
    bool launched;
};

/* A watch has no sink: see watched.h. Returns NULL after a message. */
struct drain *drain_new(struct capture *capture, struct sink *sink,
                        const struct drain_options *options);
/* Waits until it has come to a NOTICE_STOP. */
void drain_free(struct drain *drain);
