/* What `top` and the daemon say to each other. Both ends must be the same release. */
#pragma once

#include <sys/un.h>

#include "model/figures.h"

/* Changes with the layout of a summary, and by hand with anything else here. */
#define PROTOCOL_MAGIC (0x6d740000U + 0x1000U + (uint32_t)sizeof(struct summary))
#define LARGEST_REPLY GIB

enum request_type {
    REQUEST_SUMMARIES,     /* the reply is an array of them */
    REQUEST_RECORDS,       /* a whole trace of the process with that id */
    REQUEST_SAVE,          /* the path that it was saved to */
    REQUEST_START_TRACING, /* until the next request says otherwise, or the connection closes */
    REQUEST_STOP_TRACING,
    REQUEST_TYPE_COUNT,
};

struct request {
    uint32_t magic;
    uint32_t type;
    uint64_t id;
};

/* `size` bytes follow. For a refusal they say why. */
struct reply {
    uint32_t magic;
    uint32_t is_refusal;
    uint64_t size;
};

/* Both return false if the other end has gone, or has stalled for too long. */
bool protocol_send(int fd, const void *bytes, size_t size);
bool protocol_receive(int fd, void *bytes, size_t size);
/* Is the other end root, or the same user as we are? */
bool protocol_trusts(int fd);
