#include "trace/record.h"

#include <string.h>

#include "base/containers.h"
#include "base/varint.h"

#define TEXT_COUNT_BITS 2
#define LONGEST_VARINT 10

static uint8_t *put_varint(uint8_t *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    return to;
}

static void append_text(uint8_t **bytes, const char *text)
{
    size_t length = strnlen(text, RECORD_TEXT_MAX);

    *(char *)mempcpy(arraddnptr(*bytes, length + 1), text, length) = '\0';
}

void record_append(uint8_t **bytes, enum record_type type, const void *fields, size_t size,
                   const char *text, const char *second_text)
{
    const uint64_t *values = fields;
    size_t count = size / sizeof(*values);

    while (count && !values[count - 1])
        count--;
    size_t room = (count + 2) * LONGEST_VARINT;
    uint8_t *to = arraddnptr(*bytes, room);

    to = put_varint(to, type);
    to = put_varint(to, count << TEXT_COUNT_BITS | ((text != NULL) + (text && second_text)));
    for (size_t i = 0; i < count; i++)
        to = put_varint(to, values[i]);
    stbds_header(*bytes)->length = (size_t)(to - *bytes);
    if (text)
        append_text(bytes, text);
    if (text && second_text)
        append_text(bytes, second_text);
}

bool record_decode(const uint8_t **position, const uint8_t *end, struct record *record)
{
    /* A copy, which can stay in a register. */
    const uint8_t *here = *position, **at = &here;
    uint64_t type, shape, value;

    if (!read_varint(at, end, &type) || type > INT32_MAX || !read_varint(at, end, &shape))
        return false;
    /* In halves, which compilers clear by plain stores and not by a slow string instruction. */
    memset(record->fields, 0, sizeof(record->fields) / 2);
    memset((char *)record->fields + sizeof(record->fields) / 2, 0, sizeof(record->fields) / 2);
    record->text[0] = record->text[1] = "";
    record->type = (enum record_type)type;
    for (uint64_t i = 0; i < shape >> TEXT_COUNT_BITS; i++) {
        if (!read_varint(at, end, &value))
            return false;
        if (i < RECORD_FIELDS)
            record->fields[i] = value;
    }
    for (uint64_t i = 0; i < (shape & ((1 << TEXT_COUNT_BITS) - 1)); i++) {
        const uint8_t *nul = memchr(*at, '\0', (size_t)(end - *at));

        if (!nul || nul - *at > RECORD_TEXT_MAX)
            return false;
        if (i < RECORD_TEXTS)
            record->text[i] = (const char *)*at;
        *at = nul + 1;
    }
    *position = here;
    return true;
}
