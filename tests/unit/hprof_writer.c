#include "hprof_writer.h"

void write_number(uint8_t **bytes, uint64_t number, unsigned size)
{
    while (size--)
        arrput(*bytes, size < 8 ? (uint8_t)(number >> 8 * size) : 0);
}

static void begin_record(struct hprof_writer *writer, uint8_t tag, size_t length)
{
    write_number(&writer->head, tag, 1);
    write_number(&writer->head, length, 8);
}

struct hprof_writer hprof_writer_new(int version, unsigned id_size)
{
    struct hprof_writer writer = {.id_size = id_size};

    snprintf((char *)arraddnptr(writer.head, 19), 19, "JAVA PROFILE 1.0.%c", '0' + version);
    write_number(&writer.head, id_size, 4);
    write_number(&writer.head, 0, 8);
    return writer;
}

static uint64_t write_string(struct hprof_writer *writer, const char *text)
{
    size_t length = strlen(text);

    begin_record(writer, 0x01, writer->id_size + length);
    write_number(&writer->head, ++writer->strings, writer->id_size);
    array_append(writer->head, text, length);
    return writer->strings;
}

static void begin_object(struct hprof_writer *writer, uint8_t tag, uint64_t id)
{
    write_number(&writer->heap, tag, 1);
    write_number(&writer->heap, id, writer->id_size);
    write_number(&writer->heap, 0, 4);
}

static void write_fields(struct hprof_writer *writer, const struct written_field *fields,
                         bool with_values)
{
    unsigned count = 0;

    while (fields && fields[count].name)
        count++;
    write_number(&writer->heap, count, 2);
    for (unsigned i = 0; i < count; i++) {
        write_number(&writer->heap, write_string(writer, fields[i].name), writer->id_size);
        write_number(&writer->heap, fields[i].type, 1);
        if (with_values)
            write_number(&writer->heap, fields[i].value,
                         type_size(fields[i].type, writer->id_size));
    }
}

void write_class(struct hprof_writer *writer, struct written_class class)
{
    uint64_t name = write_string(writer, class.name);

    begin_record(writer, 0x02, 8 + 2 * writer->id_size);
    write_number(&writer->head, class.id, 4 + writer->id_size);
    write_number(&writer->head, name, 4 + writer->id_size);
    begin_object(writer, 0x20, class.id);
    write_number(&writer->heap, class.super, writer->id_size);
    write_number(&writer->heap, class.loader, writer->id_size);
    write_number(&writer->heap, class.size, 4 * writer->id_size + 4);
    write_number(&writer->heap, 0, 2);
    write_fields(writer, class.statics, true);
    write_fields(writer, class.fields, false);
}

void write_instance(struct hprof_writer *writer, uint64_t id, uint64_t class,
                    const struct written_field *fields)
{
    unsigned length = 0;

    for (const struct written_field *field = fields; field->name; field++)
        length += type_size(field->type, writer->id_size);
    begin_object(writer, 0x21, id);
    write_number(&writer->heap, class, writer->id_size);
    write_number(&writer->heap, length, 4);
    for (const struct written_field *field = fields; field->name; field++)
        write_number(&writer->heap, field->value, type_size(field->type, writer->id_size));
}

void write_array(struct hprof_writer *writer, uint64_t id, uint64_t class, const uint64_t *elements,
                 uint32_t count)
{
    begin_object(writer, 0x22, id);
    write_number(&writer->heap, count, 4);
    write_number(&writer->heap, class, writer->id_size);
    for (uint32_t i = 0; i < count; i++)
        write_number(&writer->heap, elements[i], writer->id_size);
}

void write_primitives(struct hprof_writer *writer, uint64_t id, enum value_type type,
                      const void *bytes, uint32_t count)
{
    size_t size = count * type_size(type, 0);

    begin_object(writer, bytes ? 0x23 : 0xc3, id);
    write_number(&writer->heap, count, 4);
    write_number(&writer->heap, type, 1);
    if (bytes && writer->omits_array_data)
        writer->omitted_size += size;
    else if (bytes)
        array_append(writer->heap, bytes, size);
}

void write_root(struct hprof_writer *writer, uint8_t tag, uint64_t id, unsigned extra,
                uint32_t thread)
{
    write_number(&writer->heap, tag, 1);
    write_number(&writer->heap, id, writer->id_size);
    if (extra) {
        write_number(&writer->heap, thread, 4);
        write_number(&writer->heap, 0, extra - 4);
    }
}

void write_segment(struct hprof_writer *writer)
{
    begin_record(writer, 0x1c, arrlenu(writer->heap) + writer->omitted_size);
    array_append(writer->head, writer->heap, arrlenu(writer->heap));
    arrfree(writer->heap);
    writer->omitted_size = 0;
}

uint8_t *hprof_writer_finish(struct hprof_writer *writer)
{
    write_segment(writer);
    begin_record(writer, 0x2c, 0);
    return writer->head;
}
