/* How records are framed in a file. docs/trace-format.md is the specification. */
#pragma once

#include <stdint.h>

#include "base/units.h"

/* As in PNG, the line endings show whether a text-mode transfer has mangled the file. */
#define TRACE_MAGIC "\x89MEMTRACE\r\n\n"
#define TRACE_MAGIC_SIZE 12
#define TRACE_VERSION 1
#define CHUNK_MAX_SIZE (256 * MIB)

enum chunk_flag {
    CHUNK_NEW_STREAM = 1 << 0, /* needs no earlier chunk to be inflated */
    CHUNK_KEYFRAME = 1 << 1,   /* restates all that came before it */
};

/* All numbers are little-endian, like every machine that memtraced runs on. */
struct trace_header {
    [[gnu::nonstring]] char magic[TRACE_MAGIC_SIZE];
    uint32_t version;
};

struct chunk_header {
    uint32_t checksum; /* CRC-32 of the rest of this header and of the stored bytes */
    uint32_t flags;
    uint32_t stored_size;
    uint32_t size;
};

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are written as they are");

uint32_t chunk_checksum(const struct chunk_header *header, const uint8_t *stored);
