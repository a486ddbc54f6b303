/* Reads the BPF ring buffer. libbpf's reader cannot stop at a given time, nor tell an empty ring
 * from one whose next event is still being written, and merging by time needs both. */
#pragma once

#include <stdint.h>

#include "event.h"

struct ring {
    unsigned long *consumed;
    const unsigned long *produced;
    const uint8_t *data;
    uint64_t size;
    /* Private copies, since the shared positions are cache lines that every probe touches. */
    unsigned long position;
    unsigned long limit;
};

int ring_open(struct ring *ring, int fd, uint64_t size);
void ring_close(struct ring *ring);

/* Takes in what has been reserved so far, and returns its size. Events are read a batch at a time
 * because a reader that follows close behind fights the probes for their cache lines. */
uint64_t ring_begin_batch(struct ring *ring);
/* The batch's next event, which holds until the next call. NULL at the batch's end, or at an event
 * that is still being written. */
const struct event *ring_next(struct ring *ring);
bool ring_batch_is_done(const struct ring *ring);
