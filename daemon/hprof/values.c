#include "hprof/values.h"

#include <sys/param.h>

#include "hprof/classes.h"
#include "hprof/index.h"

#define STRING "java.lang.String"
#define LONGEST_STRING 1024

bool dump_field(const struct dump *dump, uint32_t object, const char *owner, const char *name,
                uint64_t *value)
{
    if (object == NO_OBJECT || dump->objects[object].kind != OBJECT_INSTANCE)
        return false;
    struct item item = dump_item(dump, object);
    uint64_t at = item.data;

    for (const struct dump_class *class = dump_class_of(dump, object); class;
         class = dump_superclass(dump, class)) {
        bool is_owner = !strcmp(dump->names[class->name], owner);

        fields_for_each(field, dump, class->fields)
        {
            unsigned size = type_size(field->type, dump->id_size);

            if (at + size > item.end)
                return false;
            if (is_owner && !strcmp(dump->names[field->name], name)) {
                *value = take_number(dump->file, &at, size);
                return true;
            }
            at += size;
        }
    }
    return false;
}

uint64_t dump_number(const struct dump *dump, uint32_t object, const char *owner, const char *name)
{
    uint64_t value;

    return dump_field(dump, object, owner, name, &value) ? value : 0;
}

uint32_t dump_reference(const struct dump *dump, uint32_t object, const char *owner,
                        const char *name)
{
    return dump_find(dump, dump_number(dump, object, owner, name));
}

uint32_t dump_get_static_reference(const struct dump *dump, const char *class_name,
                                   const char *name)
{
    const struct dump_class *class = dump_class_named(dump, class_name);

    if (!class)
        return NO_OBJECT;
    fields_for_each(field, dump, class->statics)
    {
        if (field->type == TYPE_OBJECT && !strcmp(dump->names[field->name], name))
            return dump_find(dump, field->value);
    }
    return NO_OBJECT;
}

uint32_t dump_get_length(const struct dump *dump, uint32_t array, enum value_type type)
{
    if (array == NO_OBJECT || dump->objects[array].kind < OBJECT_ARRAY)
        return 0;
    struct item item = dump_item(dump, array);
    return item.type == type && item.end > item.data ? item.length : 0;
}

uint64_t dump_get_element(const struct dump *dump, uint32_t array, uint32_t index)
{
    struct item item = dump_item(dump, array);
    unsigned size = type_size(item.type, dump->id_size);
    uint64_t offset = item.data + (uint64_t)index * size;

    return take_number(dump->file, &offset, size);
}

static char *append_utf8(char *out, uint32_t code)
{
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *out++ = (char)(following ? 0xff80U >> following | code >> 6 * following : code);
    while (following--)
        *out++ = (char)(0x80 | (code >> 6 * following & 0x3f));
    return out;
}

static void decode(char *out, const uint8_t *units, size_t count, unsigned size, bool is_swapped)
{
    uint32_t high = 0;

    for (size_t i = 0; i < count; i++) {
        uint32_t unit = (uint32_t)big_endian(units + i * size, size);

        unit = is_swapped ? __builtin_bswap16((uint16_t)unit) : unit;
        if (high && (unit & 0xfc00) == 0xdc00)
            unit = 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff));
        high = unit >> 10 == 0xd800 >> 10 ? unit : 0;
        if (!high)
            out = append_utf8(out, unit);
    }
    *out = '\0';
}

const char *dump_string(struct dump *dump, uint32_t object)
{
    uint32_t value = dump_reference(dump, object, STRING, "value");
    uint32_t array = value == NO_OBJECT ? object : value;

    if (array == NO_OBJECT || dump_has_failed(dump) ||
        dump->objects[array].kind != OBJECT_PRIMITIVES)
        return NULL;
    /* From Java 9 wide text is in a byte[], in the machine's byte order. */
    bool is_packed = dump_number(dump, object, STRING, "coder") != 0;
    struct item item = dump_item(dump, array);
    unsigned size = is_packed || item.type == TYPE_CHAR ? 2 : 1;
    uint64_t length = (item.end - item.data) / size, first = 0;

    /* Up to Android 5 a string is a part of its array. */
    if (dump_field(dump, object, STRING, "offset", &first)) {
        first = MIN(first, length);
        length = MIN(dump_number(dump, object, STRING, "count"), length - first);
    }
    size_t count = (size_t)MIN(length, LONGEST_STRING);
    char text[3 * LONGEST_STRING + 1];
    decode(text, dump_file_at(dump->file, item.data + first * size, count * size), count, size,
           is_packed);
    /* A redacted dump has question marks or zeroes in place of every character. */
    if (!text[strspn(text, "?")])
        return NULL;
    return dump_reserve(dump, 2 * strlen(text)) ? stralloc(&dump->text, text) : NULL;
}
