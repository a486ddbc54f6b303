#include "base/byte_reader.h"

#include <string.h>

struct byte_reader byte_reader_create(const void *bytes, size_t size, uint64_t offset)
{
    struct byte_reader reader = {.bytes = bytes, .size = size};

    byte_reader_skip(&reader, offset);
    return reader;
}

bool byte_reader_has_more(const struct byte_reader *reader)
{
    return !reader->has_failed && reader->offset < reader->size;
}

void byte_reader_skip(struct byte_reader *reader, uint64_t size)
{
    reader->has_failed |= size > reader->size - reader->offset;
    if (!reader->has_failed)
        reader->offset += size;
}

struct byte_reader byte_reader_split(struct byte_reader *reader, uint64_t size)
{
    size_t start = reader->offset;

    byte_reader_skip(reader, size);
    return (struct byte_reader){reader->bytes, reader->offset, start, reader->has_failed};
}

uint64_t read_unsigned(struct byte_reader *reader, size_t size)
{
    uint64_t value = 0;

    reader->has_failed |= !size || size > sizeof(value);
    byte_reader_skip(reader, size);
    if (!reader->has_failed)
        memcpy(&value, reader->bytes + reader->offset - size, size);
    return value;
}

static int64_t extend_sign(uint64_t value, size_t bit_count)
{
    if (bit_count && bit_count < 64 && value >> (bit_count - 1) & 1)
        value |= UINT64_MAX << bit_count;
    return (int64_t)value;
}

int64_t read_signed(struct byte_reader *reader, size_t size)
{
    return extend_sign(read_unsigned(reader, size), 8 * size);
}

uint64_t read_uleb128(struct byte_reader *reader)
{
    uint64_t value = 0;
    uint64_t byte = 0x80;

    /* An assembler may pad a number with bytes that add nothing to it. */
    for (size_t shift = 0; byte & 0x80; shift += 7) {
        byte = read_unsigned(reader, 1);
        if (shift < 64)
            value |= (byte & 0x7f) << shift;
    }
    return reader->has_failed ? 0 : value;
}

int64_t read_sleb128(struct byte_reader *reader)
{
    size_t start = reader->offset;
    uint64_t value = read_uleb128(reader);

    return extend_sign(value, 7 * (reader->offset - start));
}

const char *read_string(struct byte_reader *reader)
{
    if (!byte_reader_has_more(reader)) {
        reader->has_failed = true;
        return "";
    }
    const char *text = (const char *)reader->bytes + reader->offset;

    byte_reader_skip(reader, strnlen(text, reader->size - reader->offset) + 1);
    return reader->has_failed ? "" : text;
}

uint64_t read_dwarf_length(struct byte_reader *reader, size_t *offset_size)
{
    uint64_t length = read_unsigned(reader, 4);

    *offset_size = length == UINT32_MAX ? 8 : 4;
    return length == UINT32_MAX ? read_unsigned(reader, 8) : length;
}
