/* Reads little-endian integers and LEB128 numbers from untrusted bytes. A read past the end sets
 * `has_failed` and returns 0, so a caller can check once after several reads. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct byte_reader {
    const uint8_t *bytes;
    size_t size;
    size_t offset;
    bool has_failed;
};

struct byte_reader byte_reader_create(const void *bytes, size_t size, uint64_t offset);
/* Whether there are bytes left, and no read has failed. */
bool byte_reader_has_more(const struct byte_reader *reader);
void byte_reader_skip(struct byte_reader *reader, uint64_t size);
/* Skips `size` bytes, and returns a reader that is limited to them and has the same offsets. */
struct byte_reader byte_reader_split(struct byte_reader *reader, uint64_t size);

/* `size` is in bytes, from 1 to 8. */
uint64_t read_unsigned(struct byte_reader *reader, size_t size);
int64_t read_signed(struct byte_reader *reader, size_t size);
uint64_t read_uleb128(struct byte_reader *reader);
int64_t read_sleb128(struct byte_reader *reader);
/* Returns "" if no terminator follows. */
const char *read_string(struct byte_reader *reader);
/* The length that begins each DWARF unit. `offset_size` becomes 4, or 8 in 64-bit DWARF. */
uint64_t read_dwarf_length(struct byte_reader *reader, size_t *offset_size);
