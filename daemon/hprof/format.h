/* HPROF 1.0.2 as HotSpot writes it, with what Dalvik and ART added in 1.0.3. */
#pragma once

#include <endian.h>
#include <string.h>

#include "hprof/dump_file.h"

/* The magic with its NUL, the size of an id, and the time. */
#define DUMP_VERSION_SIZE 19
#define DUMP_HEADER_SIZE (DUMP_VERSION_SIZE + 4 + 8)
/* A tag, a time and the length of what follows. */
#define TAG_HEADER_SIZE 9

enum {
    TAG_STRING = 0x01,
    TAG_LOAD_CLASS = 0x02,
    TAG_HEAP_DUMP = 0x0c,
    TAG_LAST_PLAIN = 0x0e,
    TAG_HEAP_SEGMENT = 0x1c,
    TAG_HEAP_END = 0x2c,
    TAG_ART_CLOCK = 0xa0, /* from Android 17 */
};

static inline bool tag_is_heap(uint8_t tag)
{
    return tag == TAG_HEAP_DUMP || tag == TAG_HEAP_SEGMENT;
}

static inline bool tag_ends_dump(uint8_t tag)
{
    return tag == TAG_HEAP_DUMP || tag == TAG_HEAP_END;
}

/* Inside a heap dump or a segment of one. The tags of roots are in roots.c. */
enum {
    ITEM_CLASS = 0x20,
    ITEM_INSTANCE = 0x21,
    ITEM_OBJECT_ARRAY = 0x22,
    ITEM_PRIMITIVE_ARRAY = 0x23,
    ITEM_UNREACHABLE = 0x90,
    ITEM_ARRAY_WITHOUT_DATA = 0xc3,
    ITEM_HEAP_INFO = 0xfe,
};

enum value_type {
    TYPE_OBJECT = 2,
    TYPE_BOOLEAN = 4,
    TYPE_CHAR,
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_BYTE,
    TYPE_SHORT,
    TYPE_INT,
    TYPE_LONG,
    TYPE_COUNT,
};

/* 0 for what is no type. */
static inline unsigned type_size(unsigned type, unsigned reference_size)
{
    static const uint8_t sizes[TYPE_COUNT] = {[TYPE_BOOLEAN] = 1, 2, 4, 8, 1, 2, 4, 8};

    return type == TYPE_OBJECT ? reference_size : type < TYPE_COUNT ? sizes[type] : 0;
}

static inline const char *primitive_name(unsigned type)
{
    static const char *const names[TYPE_COUNT] = {
        [TYPE_BOOLEAN] = "boolean", "char", "float", "double", "byte", "short", "int", "long"};

    return names[type];
}

static inline uint64_t big_endian(const uint8_t *at, unsigned size)
{
    uint64_t wide;
    uint32_t narrow;

    if (size == 8) {
        memcpy(&wide, at, 8);
        return be64toh(wide);
    }
    if (size == 4) {
        memcpy(&narrow, at, 4);
        return be32toh(narrow);
    }
    return size == 2 ? (unsigned)at[0] << 8 | at[1] : at[0];
}

/* Moves the offset past the number. */
static inline uint64_t take_number(struct dump_file *file, uint64_t *offset, unsigned size)
{
    *offset += size;
    return big_endian(dump_file_at(file, *offset - size, size), size);
}

struct tag_header {
    uint8_t tag;
    uint64_t body, end;
};

static inline struct tag_header tag_header_at(struct dump_file *file, uint64_t offset)
{
    const uint8_t *bytes = dump_file_at(file, offset, TAG_HEADER_SIZE);
    uint64_t body = offset + TAG_HEADER_SIZE;

    return (struct tag_header){*bytes, body, body + big_endian(bytes + 5, 4)};
}

/* The record of an instance or an array. */
struct item {
    uint8_t tag;
    uint8_t type; /* of an array's elements */
    uint32_t length;
    uint64_t id;
    uint64_t class_id; /* 0 for an array of primitives */
    uint64_t data, end;
};

static inline struct item item_at(struct dump_file *file, unsigned id_size, uint64_t offset)
{
    const uint8_t *start = dump_file_at(file, offset, 1 + 8 + 4 + 8 + 4);
    const uint8_t *rest = start + 1 + id_size + 4;
    struct item item = {.tag = *start, .id = big_endian(start + 1, id_size)};
    unsigned unit = 1;

    if (item.tag == ITEM_INSTANCE) {
        item.class_id = big_endian(rest, id_size);
        item.length = (uint32_t)big_endian(rest + id_size, 4);
    } else {
        bool has_class = item.tag == ITEM_OBJECT_ARRAY;

        item.length = (uint32_t)big_endian(rest, 4);
        item.class_id = has_class ? big_endian(rest + 4, id_size) : 0;
        item.type = has_class ? TYPE_OBJECT : rest[4];
        unit = item.tag == ITEM_ARRAY_WITHOUT_DATA ? 0 : type_size(item.type, id_size);
    }
    bool names_class = item.tag == ITEM_INSTANCE || item.tag == ITEM_OBJECT_ARRAY;
    item.data = offset + (size_t)(rest - start) + 4 + (names_class ? id_size : 1);
    item.end = item.data + (uint64_t)item.length * unit;
    return item;
}
