#include "capture/ring.h"

#include <linux/bpf.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/log.h"

#define RELEASE_FRACTION 64
#define CACHE_LINE 64
#define PREFETCH_BYTES 2048
#define PREFETCH_DISTANCE 2048

/* The data follows itself, so that no event wraps. Only the longest event's worth is needed. */
static size_t mapped_size(uint64_t size)
{
    return (size_t)getpagesize() + size + MIN(size, 2 * STACK_WINDOW);
}

int ring_open(struct ring *ring, int fd, uint64_t size)
{
    size_t page = (size_t)getpagesize();
    void *consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    uint8_t *producer = mmap(NULL, mapped_size(size), PROT_READ, MAP_SHARED, fd, (off_t)page);

    *ring = (struct ring){
        .consumed = consumer == MAP_FAILED ? NULL : consumer,
        .produced = producer == MAP_FAILED ? NULL : (void *)producer,
        .size = size,
    };
    if (!ring->consumed || !ring->produced)
        return log_errno("cannot map the ring buffer");
    ring->data = producer + page;
    return 0;
}

void ring_close(struct ring *ring)
{
    size_t page = (size_t)getpagesize();

    if (ring->consumed)
        munmap(ring->consumed, page);
    if (ring->produced)
        munmap((void *)ring->produced, mapped_size(ring->size));
    *ring = (struct ring){0};
}

uint64_t ring_begin_batch(struct ring *ring)
{
    ring->limit = __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);
    return ring->limit - ring->position;
}

const struct event *ring_next(struct ring *ring)
{
    if (ring->position == ring->limit ||
        ring->position - *ring->consumed > ring->size / RELEASE_FRACTION)
        __atomic_store_n(ring->consumed, ring->position, __ATOMIC_RELEASE);
    if (ring->position == ring->limit)
        return NULL;
    const uint8_t *header = ring->data + (ring->position & (ring->size - 1));
    uint32_t length = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);

    /* Our programs never discard a reservation. */
    if (length & BPF_RINGBUF_BUSY_BIT)
        return NULL;
    ring->position += (length + BPF_RINGBUF_HDR_SZ + 7) & ~7U;
    /* Events were written on another core, and unwinding would wait for each line in turn. */
    for (unsigned long ahead = 0; ahead < MIN(PREFETCH_BYTES, length); ahead += CACHE_LINE)
        __builtin_prefetch(header + ahead + PREFETCH_DISTANCE);
    return (const struct event *)(header + BPF_RINGBUF_HDR_SZ);
}

bool ring_batch_is_done(const struct ring *ring)
{
    return ring->position == ring->limit;
}
