#include "space/tombstone_proto.h"

#include <sys/mman.h>

#include "base/varint.h"
#include "tombstone.pb-c.h"

/* protobuf-c takes some 30 bytes of memory for each byte of unknown fields. */
#define MAX_FIELD_SIZE (8 * MIB)
#define FIELD_MAPPINGS 17

enum architecture {
    ARCHITECTURE_ARM = 0,
    ARCHITECTURE_ARM64 = 1,
    ARCHITECTURE_X86 = 2,
};

struct field {
    uint64_t number;
    size_t size; /* with its tag and length */
};

/* Fields are written in order, and a zero is omitted. So the first tag is that of field 1, the
 * architecture, or on 32-bit ARM that of field 2. Both are control characters in text. */
bool is_tombstone_proto(const struct saved_input *input)
{
    return input->data[0] == (1 << 3 | PROTOBUF_C_WIRE_TYPE_VARINT) ||
           input->data[0] == (2 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
}

/* protobuf-c reports no offset for an error. The top-level fields are therefore delimited here,
 * and each is unpacked as a message of its own. Returns NULL, or what is wrong with the field. */
static const char *delimit_field(const uint8_t *start, const uint8_t *end, struct field *field)
{
    static const char truncated[] = "extends past the end of the file";
    const uint8_t *cursor = start;
    uint64_t tag, value, payload_size = 0;

    if (!read_varint(&cursor, end, &tag))
        return truncated;
    switch (tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        if (!read_varint(&cursor, end, &value))
            return truncated;
        break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        if (!read_varint(&cursor, end, &payload_size))
            return truncated;
        break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        payload_size = sizeof(uint64_t);
        break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        payload_size = sizeof(uint32_t);
        break;
    default:
        return "has an invalid wire type";
    }
    if (payload_size > (uint64_t)(end - cursor))
        return truncated;
    if (payload_size > MAX_FIELD_SIZE)
        return "is larger than the limit of 8 MiB";
    *field = (struct field){tag >> 3, (size_t)(cursor - start) + (size_t)payload_size};
    return field->number ? NULL : "has the invalid field number 0";
}

static const char *add_mapping(struct maps *maps, const Debuggerd__Mapping *mapping)
{
    struct map_entry entry = {.start = mapping->start,
                              .end = mapping->end,
                              .offset = mapping->offset,
                              .name = mapping->name ?: ""};

    entry.protection |= mapping->is_readable ? PROT_READ : 0;
    entry.protection |= mapping->is_writable ? PROT_WRITE : 0;
    entry.protection |= mapping->is_executable ? PROT_EXEC : 0;
    if (entry.start > entry.end || !entry.end)
        return "is a mapping that ends before it starts";
    return maps_append(maps, entry) ? NULL : "is a mapping that is out of order";
}

/* `message` holds one field. Returns NULL, or what is wrong with it. */
static const char *apply_field(struct saved_map *map, const Debuggerd__Tombstone *message)
{
    struct snapshot *snapshot = map->snapshot;

    if (message->has_architecture) {
        snapshot->is_arm = message->architecture <= ARCHITECTURE_ARM64;
        if (message->architecture != ARCHITECTURE_ARM && message->architecture != ARCHITECTURE_X86)
            snapshot->bits = 64;
    }
    if (message->crash_time && !map->crash_time)
        map->crash_time = must_strdup(message->crash_time);
    if (message->has_pid)
        snapshot->pid = (pid_t)(message->pid & INT32_MAX);
    if (message->n_arguments && !snapshot->name)
        snapshot->name = must_strdup(message->arguments[0]);
    if (message->n_threads && message->threads[0]->thread) {
        struct thread_info thread = {0};

        snprintf(thread.name, sizeof(thread.name), "%s", message->threads[0]->thread->name ?: "");
        arrput(snapshot->threads, thread);
    }
    if (message->n_open_files && message->open_files[0]->path) {
        const char *path = message->open_files[0]->path;

        saved_map_add_open_file(map, path, strlen(path));
    }
    return message->n_mappings ? add_mapping(&snapshot->maps, message->mappings[0]) : NULL;
}

static const char *read_field(struct saved_map *map, const uint8_t *start, const uint8_t *end,
                              struct field *field)
{
    const char *problem = delimit_field(start, end, field);

    if (problem)
        return problem;
    map->is_terminated = field->number > FIELD_MAPPINGS;
    Debuggerd__Tombstone *message = debuggerd__tombstone__unpack(NULL, field->size, start);
    if (!message)
        return "cannot be decoded";
    problem = apply_field(map, message);
    debuggerd__tombstone__free_unpacked(message, NULL);
    return problem;
}

void tombstone_proto_read(struct saved_file *file, const struct saved_input *input)
{
    const uint8_t *data = (const uint8_t *)input->data;
    struct saved_map map = {.snapshot = snapshot_new(),
                            .origin = must_strdup(input->entry_name ?: "offset 0"),
                            .is_tombstone = true,
                            .may_be_forked_copy = true};
    struct field field = {0};

    /* The default architecture is 32-bit ARM. */
    map.snapshot->is_arm = true;
    for (size_t offset = 0; offset < input->size && !map.error; offset += field.size) {
        const char *problem = read_field(&map, data + offset, data + input->size, &field);

        if (problem)
            map.error =
                must_format("%s is a damaged protobuf tombstone: the field at offset %zu %s",
                            input->path, offset, problem);
    }
    if (!map.error && !map.snapshot->maps.entries)
        map.error = must_format("%s holds no memory map: the protobuf tombstone ends at offset %zu "
                                "without a mapping",
                                input->path, input->size);
    saved_file_add_map(file, &map);
}
