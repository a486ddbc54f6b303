#include "hprof/scan.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/progress.h"

#define LONGEST_NAME 1024
#define CLASS_COST (2 * sizeof(struct dump_class) + 128)
#define NAME_COST 64

/* Names that no dump holds. */
enum {
    NAME_UNKNOWN,
    NAME_SUPERCLASS,
    NAME_LOADER,
    NAME_SIGNERS,
    NAME_DOMAIN,
    NAME_CONSTANT,
};

static const char *const own_names[] = {"[unknown]", "<superclass>",       "<loader>",
                                        "<signers>", "<protectionDomain>", "<constant>"};

struct scan {
    struct dump *dump;
    struct dump_file *file;
    unsigned id_size;
    uint64_t *ids;
    uint32_t capacity;
    enum heap_kind heap;
    /* From an id to one more than the index. */
    struct hot_table classes, names;
    uint32_t array_classes[TYPE_COUNT];
    uint64_t strings_start, strings_end;
    uint64_t heap_offset; /* heap records before it belong to earlier dumps */
    uint64_t segment_end;
    uint64_t end_offset;
    uint64_t unknown_count, first_unknown_offset; /* of top-level records */
};

/* Its text comes later: most strings of a JVM's dump name no class or field, and are not kept. */
static uint32_t name_of(struct scan *scan, uint64_t id)
{
    uint64_t *entry = table_entry(&scan->names, id);

    if (!*entry) {
        dump_reserve(scan->dump, NAME_COST);
        *entry = 1 + dump_add_name(scan->dump, own_names[NAME_UNKNOWN]);
    }
    return (uint32_t)*entry - 1;
}

static uint32_t add_class(struct dump *dump, uint32_t name)
{
    if (arrlenu(dump->classes) == 1 << CLASS_BITS) {
        if (!dump->is_refused)
            log_error(0, "%s has more than the limit of %s classes", dump->file->name,
                      format_count(1 << CLASS_BITS).text);
        dump->is_refused = true;
        return 0;
    }
    dump_reserve(dump, CLASS_COST);
    arrput(dump->classes,
           ((struct dump_class){.object = NO_OBJECT, .name = name, .super = NO_CLASS}));
    return (uint32_t)arrlenu(dump->classes) - 1;
}

/* An instance may come before its class. */
static uint32_t class_of(struct scan *scan, uint64_t id)
{
    uint64_t known = table_get(&scan->classes, id);

    if (!known)
        known = *table_entry(&scan->classes, id) = 1 + add_class(scan->dump, NAME_UNKNOWN);
    return (uint32_t)known - 1;
}

/* An array of primitives gives its type and no class, so each type gets a class of ours. */
static void add_array_classes(struct scan *scan)
{
    for (unsigned type = TYPE_BOOLEAN; type < TYPE_COUNT; type++) {
        char name[16];

        snprintf(name, sizeof(name), "%s[]", primitive_name(type));
        scan->array_classes[type] = add_class(scan->dump, dump_add_name(scan->dump, name));
    }
}

static void add_object(struct scan *scan, uint64_t id, uint64_t offset, enum object_kind kind,
                       uint32_t class)
{
    struct dump *dump = scan->dump;

    if (!dump_reserve(dump, OBJECT_COST))
        return;
    if (dump->count == scan->capacity) {
        scan->capacity += scan->capacity / 4 + 1024;
        dump->objects = column_resize(dump->objects, scan->capacity, sizeof(*dump->objects));
        scan->ids = column_resize(scan->ids, scan->capacity, sizeof(*scan->ids));
    }
    progress_show_seldom("reading objects", offset, scan->file->size);
    scan->ids[dump->count] = id;
    dump->objects[dump->count++] = (struct dump_object){offset, class, kind, scan->heap};
}

static void add_field(struct dump *dump, struct field_run *run, struct dump_field field)
{
    if (!run->count++)
        run->first = (uint32_t)arrlenu(dump->fields);
    arrput(dump->fields, field);
    dump_reserve(dump, 2 * sizeof(field));
}

/* A class's constants, or with `has_names` its static fields. */
static bool scan_statics(struct scan *scan, struct dump_class *class, uint64_t *at, bool has_names)
{
    bool keeps_numbers = !scan->dump->is_android && !class->loader_id;

    for (uint64_t left = take_number(scan->file, at, 2); left; left--) {
        uint64_t name = take_number(scan->file, at, has_names ? scan->id_size : 2);
        unsigned type = (unsigned)take_number(scan->file, at, 1);
        unsigned size = type_size(type, scan->id_size);

        if (!size)
            return false;
        uint64_t value = take_number(scan->file, at, size);
        class->static_references += type == TYPE_OBJECT;
        class->static_bytes += type == TYPE_OBJECT ? 0 : size;
        if (value && (type == TYPE_OBJECT || (keeps_numbers && value <= LARGEST_HEADER)))
            add_field(scan->dump, &class->statics,
                      (struct dump_field){value, has_names ? name_of(scan, name) : NAME_CONSTANT,
                                          (uint8_t)type});
    }
    return class->statics.count <= MOST_FIELDS;
}

static bool scan_fields(struct scan *scan, struct dump_class *class, uint64_t *at)
{
    for (uint64_t left = take_number(scan->file, at, 2); left; left--) {
        uint32_t name = name_of(scan, take_number(scan->file, at, scan->id_size));
        uint8_t type = (uint8_t)take_number(scan->file, at, 1);

        if (!type_size(type, scan->id_size))
            return false;
        add_field(scan->dump, &class->fields, (struct dump_field){0, name, type});
    }
    return true;
}

/* Each of these four returns where the item ends, or 0 after dump_damaged(). An item that goes
 * past `end` is not kept. */
static uint64_t scan_class(struct scan *scan, uint64_t offset, uint64_t end)
{
    struct dump *dump = scan->dump;
    uint64_t at = offset + 1, id = take_number(scan->file, &at, scan->id_size);
    uint32_t index = class_of(scan, id);
    struct dump_class class = {.object = dump->count, .name = dump->classes[index].name};

    at += 4;
    for (uint32_t name = NAME_SUPERCLASS; name <= NAME_DOMAIN; name++) {
        uint64_t other = take_number(scan->file, &at, scan->id_size);

        class.super_id = name == NAME_SUPERCLASS ? other : class.super_id;
        class.loader_id = name == NAME_LOADER ? other : class.loader_id;
        if (other)
            add_field(dump, &class.statics, (struct dump_field){other, name, TYPE_OBJECT});
    }
    at += 2 * scan->id_size;
    class.size = (uint32_t)take_number(scan->file, &at, 4);
    bool is_sound = scan_statics(scan, &class, &at, false) &&
                    scan_statics(scan, &class, &at, true) && scan_fields(scan, &class, &at);
    if (at > end)
        return at;
    if (!is_sound)
        return dump_damaged(dump, offset, "a class has a field of unknown type, or too many");
    if (dump->classes[index].object == NO_OBJECT) {
        dump->classes[index] = class;
        add_object(scan, id, offset, OBJECT_CLASS, index);
    } else {
        dump_damaged(dump, offset, "a class is described again");
    }
    return at;
}

static uint64_t scan_object(struct scan *scan, uint64_t offset, uint64_t end)
{
    struct item item = item_at(scan->file, scan->id_size, offset);

    if (scan->dump->omits_array_data && item.tag == ITEM_PRIMITIVE_ARRAY) {
        if (item.end > scan->segment_end)
            return item.end;
        scan->segment_end -= item.end - item.data;
        item.end = item.data;
    }
    if (item.end > end)
        return item.end;
    if (item.tag == ITEM_INSTANCE || item.tag == ITEM_OBJECT_ARRAY)
        add_object(scan, item.id, offset,
                   item.tag == ITEM_INSTANCE ? OBJECT_INSTANCE : OBJECT_ARRAY,
                   class_of(scan, item.class_id));
    else if (type_size(item.type, 0))
        add_object(scan, item.id, offset, OBJECT_PRIMITIVES, scan->array_classes[item.type]);
    else
        return dump_damaged(scan->dump, offset, "an array has the unknown type %u", item.type);
    return item.end;
}

static uint64_t scan_root(struct scan *scan, uint8_t tag, uint64_t offset, uint64_t end)
{
    const struct root_terms *terms = root_find_terms(tag);
    uint64_t at = offset + 1;

    if (!terms)
        return dump_damaged(scan->dump, offset, "a heap record has the unknown tag 0x%02x", tag);
    uint64_t next = at + (1U + terms->ids) * scan->id_size + 4 * terms->numbers;
    struct dump_root root = {take_number(scan->file, &at, scan->id_size), NO_OBJECT,
                             .kind = (unsigned)(terms - root_terms)};
    if (terms->numbers)
        root.thread = (uint32_t)take_number(scan->file, &at, 4);
    if (next <= end && dump_reserve(scan->dump, 2 * sizeof(root))) {
        arrput(scan->dump->roots, root);
        scan->dump->root_counts[root.kind]++;
    }
    return next;
}

static uint64_t scan_item(struct scan *scan, uint64_t offset, uint64_t end)
{
    uint64_t at = offset, heap;
    uint8_t tag = (uint8_t)take_number(scan->file, &at, 1);

    switch (tag) {
    case ITEM_INSTANCE:
    case ITEM_OBJECT_ARRAY:
    case ITEM_PRIMITIVE_ARRAY:
    case ITEM_ARRAY_WITHOUT_DATA:
        return scan_object(scan, offset, end);
    case ITEM_CLASS:
        return scan_class(scan, offset, end);
    case ITEM_HEAP_INFO:
        heap = take_number(scan->file, &at, 4);
        scan->dump->has_heap_names = true;
        scan->heap = heap == 'Z' ? HEAP_ZYGOTE : heap == 'I' ? HEAP_IMAGE : HEAP_APP;
        return at + scan->id_size;
    case ITEM_UNREACHABLE:
        return at + scan->id_size;
    default:
        return scan_root(scan, tag, offset, end);
    }
}

static bool is_cut(struct scan *scan)
{
    return dump_damaged(scan->dump, scan->file->size, "the file is cut short");
}

/* Leaves in `segment_end` where the segment ends in the file. */
static bool scan_heap(struct scan *scan, struct tag_header header)
{
    uint64_t offset = header.body, file_size = scan->file->size;

    scan->heap = HEAP_APP;
    scan->segment_end = header.end;
    while (offset < MIN(scan->segment_end, file_size) && !dump_has_failed(scan->dump)) {
        uint64_t next = scan_item(scan, offset, MIN(scan->segment_end, file_size));

        if (!next)
            return false;
        if (next > scan->segment_end && scan->segment_end <= file_size)
            return dump_damaged(scan->dump, offset, "a heap record runs past its segment");
        offset = next;
    }
    return scan->segment_end <= file_size || is_cut(scan);
}

static void scan_load_class(struct scan *scan, uint64_t at)
{
    at += 4;
    uint32_t class = class_of(scan, take_number(scan->file, &at, scan->id_size));
    at += 4;
    scan->dump->classes[class].name = name_of(scan, take_number(scan->file, &at, scan->id_size));
}

static bool is_known_tag(uint8_t tag)
{
    return tag <= TAG_LAST_PLAIN || tag == TAG_HEAP_SEGMENT || tag == TAG_HEAP_END ||
           tag == TAG_ART_CLOCK;
}

/* For a record whose body holds no objects. */
static bool check_record(struct scan *scan, uint64_t offset, struct tag_header header)
{
    uint64_t length = header.end - header.body;

    if (!header.tag)
        return dump_damaged(scan->dump, offset, "a record has the invalid tag 0x00");
    if ((header.tag == TAG_STRING && length < scan->id_size) ||
        (header.tag == TAG_LOAD_CLASS && length != 8 + 2 * scan->id_size) ||
        (header.tag == TAG_HEAP_END && length))
        return dump_damaged(scan->dump, offset,
                            "a record with tag 0x%02x has the invalid length %" PRIu64, header.tag,
                            length);
    if (header.end <= scan->file->size)
        return true;
    if (is_known_tag(header.tag))
        return is_cut(scan);
    return dump_damaged(scan->dump, offset,
                        "a record with the unknown tag 0x%02x runs past the end of the file",
                        header.tag);
}

static void scan_plain_record(struct scan *scan, uint64_t offset, struct tag_header header)
{
    if (header.tag == TAG_LOAD_CLASS)
        scan_load_class(scan, header.body);
    if (header.tag == TAG_STRING) {
        scan->strings_start = scan->strings_start ?: offset;
        scan->strings_end = header.end;
    }
    if (!is_known_tag(header.tag) && !scan->unknown_count++)
        scan->first_unknown_offset = offset;
}

/* Returns the offset of the next record, or 0 at damage and after the dump's last record. */
static uint64_t scan_record(struct scan *scan, uint64_t offset)
{
    struct tag_header header = tag_header_at(scan->file, offset);
    bool is_in_extent = offset >= scan->heap_offset;

    if (header.body > scan->file->size)
        return is_cut(scan);
    if (tag_is_heap(header.tag) && is_in_extent) {
        if (!scan_heap(scan, header))
            return 0;
        header.end = scan->segment_end;
    } else {
        if (!check_record(scan, offset, header))
            return 0;
        scan_plain_record(scan, offset, header);
    }
    if (!tag_ends_dump(header.tag) || !is_in_extent)
        return header.end;
    scan->end_offset = header.end;
    return 0;
}

static void read_names(struct scan *scan)
{
    struct dump *dump = scan->dump;
    char text[LONGEST_NAME + 1];

    for (uint64_t offset = scan->strings_start; offset < scan->strings_end;) {
        struct tag_header header = tag_header_at(scan->file, offset);
        uint64_t at = header.body;

        offset = header.end;
        if (header.tag != TAG_STRING || header.end - at < scan->id_size)
            continue;
        uint64_t id = take_number(scan->file, &at, scan->id_size);
        uint64_t name = table_get(&scan->names, id);
        size_t length = (size_t)MIN(header.end - at, LONGEST_NAME);
        if (!name || !dump_reserve(dump, 2 * length))
            continue;
        *(char *)mempcpy(text, dump_file_at(scan->file, at, length), length) = '\0';
        dump->names[name - 1] = stralloc(&dump->text, text);
    }
}

struct scan_result dump_scan(struct dump *dump, struct dump_extent extent)
{
    struct scan scan = {.dump = dump,
                        .file = dump->file,
                        .id_size = dump->id_size,
                        .heap_offset = extent.heap_offset};
    uint64_t offset = extent.header_offset + DUMP_HEADER_SIZE;

    for (size_t i = 0; i < COUNT_OF(own_names); i++)
        dump_add_name(dump, own_names[i]);
    add_array_classes(&scan);
    if (scan.file->problem)
        dump->problem = must_strdup(scan.file->problem);
    while (offset && !dump_has_failed(dump))
        offset = scan_record(&scan, offset);
    if (scan.unknown_count)
        dump_add_warning(dump, "unknown_records",
                         must_format("skipped %" PRIu64 " record%s of unknown type, the first at "
                                     "offset %" PRIu64,
                                     scan.unknown_count, plural(scan.unknown_count),
                                     scan.first_unknown_offset));
    if (scan.file->has_bad_gzip)
        dump_damaged(dump, scan.file->size, "gzip's check fails");
    read_names(&scan);
    array_for_each (class, dump->classes) {
        uint64_t super = class->super_id ? table_get(&scan.classes, class->super_id) : 0;

        class->super = super ? (uint32_t)super - 1 : NO_CLASS;
        if (class->object < dump->count &&
            !strcmp(dump->names[class->name], own_names[NAME_UNKNOWN]))
            dump_damaged(dump, dump->objects[class->object].offset, "a class has no name");
    }
    hot_table_clear(&scan.classes);
    hot_table_clear(&scan.names);
    dump->objects = column_resize(dump->objects, dump->count, sizeof(*dump->objects));
    return (struct scan_result){scan.ids, scan.end_offset};
}
