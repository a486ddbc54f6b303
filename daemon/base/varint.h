/* Unsigned LEB128, as in traces and protocol buffers. */
#pragma once

#include <stdint.h>

/* Advances `*at`. Returns false if the number is longer than 10 bytes or reaches `end`. */
static inline bool read_varint(const uint8_t **at, const uint8_t *end, uint64_t *value)
{
    /* Most are this small. */
    if (*at < end && **at < 0x80) {
        *value = *(*at)++;
        return true;
    }
    *value = 0;
    for (unsigned shift = 0; shift < 64 && *at < end; shift += 7) {
        uint8_t byte = *(*at)++;

        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}
