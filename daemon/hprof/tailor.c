#include "hprof/tailor.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/containers.h"
#include "base/progress.h"
#include "hprof/format.h"
#include "hprof/roots.h"

constexpr unsigned ID_SIZE = 4;
/* Closing a segment takes two seeks, so segments are merged. ART names the heap again in each. This
 * much of the source expands to less than the 4 GiB that a segment's length allows. */
constexpr uint64_t MAX_MERGED_SIZE = 1 * GIB;

struct expander {
    struct dump_file *source;
    FILE *out;
    uint64_t offset;      /* in `source` */
    off_t segment_offset; /* in `out`, of the open segment's body; 0 if none is open */
    uint64_t segment_source_offset;
    char *problem;
};

static uint64_t peek_number(const struct expander *expander, uint64_t distance, unsigned size)
{
    uint64_t offset = expander->offset + distance;

    return take_number(expander->source, &offset, size);
}

/* `size` is at most 12, and what a 64-bit number does not fill is zeroes. */
static void write_number(FILE *out, uint64_t number, unsigned size)
{
    while (size--)
        putc_unlocked(size < 8 ? (uint8_t)(number >> 8 * size) : 0, out);
}

static void write_record_header(FILE *out, uint8_t tag, uint64_t length)
{
    write_number(out, tag, 1);
    write_number(out, length, 8);
}

static void copy_bytes(struct expander *expander, uint64_t size)
{
    while (size) {
        size_t chunk_size = (size_t)MIN(size, DUMP_WINDOW);

        fwrite_unlocked(dump_file_at(expander->source, expander->offset, chunk_size), 1, chunk_size,
                        expander->out);
        expander->offset += chunk_size;
        size -= chunk_size;
    }
}

/* Whether the source has `size` more bytes. Only whole records are written. */
static bool require_bytes(struct expander *expander, uint64_t size)
{
    if (expander->offset + size <= expander->source->size)
        return true;
    expander->problem =
        must_format("the file is cut short at offset %" PRIu64, expander->source->size);
    return false;
}

static void close_segment(struct expander *expander)
{
    if (!expander->segment_offset)
        return;
    off_t end = ftello(expander->out);
    fseeko(expander->out, expander->segment_offset - 4, SEEK_SET);
    write_number(expander->out, (uint64_t)(end - expander->segment_offset), 4);
    fseeko(expander->out, end, SEEK_SET);
    expander->segment_offset = 0;
}

/* Writes `tag`, the object's id and the omitted stack trace serial number. */
static void begin_object(struct expander *expander, uint8_t tag)
{
    write_number(expander->out, tag, 1);
    expander->offset++;
    copy_bytes(expander, ID_SIZE);
    write_number(expander->out, 0, 4);
}

static void expand_object(struct expander *expander, uint8_t tag, uint64_t body_size)
{
    if (!require_bytes(expander, 1 + ID_SIZE + body_size))
        return;
    begin_object(expander, tag);
    copy_bytes(expander, body_size);
}

static void expand_primitive_array(struct expander *expander)
{
    uint64_t length = peek_number(expander, 1 + ID_SIZE, 4);
    unsigned type = (unsigned)peek_number(expander, 1 + ID_SIZE + 4, 1);

    if (type == TYPE_BYTE || type == TYPE_CHAR)
        expand_object(expander, ITEM_ARRAY_WITHOUT_DATA, 4 + 1);
    else
        expand_object(expander, ITEM_PRIMITIVE_ARRAY, 4 + 1 + length * type_size(type, ID_SIZE));
}

/* Returns the distance to the end of the list of names and typed values at `distance`. */
static uint64_t skip_values(const struct expander *expander, uint64_t distance, unsigned name_size)
{
    uint64_t count = peek_number(expander, distance, 2);

    for (distance += 2; count; count--) {
        unsigned type = (unsigned)peek_number(expander, distance + name_size, 1);

        distance += name_size + 1 + type_size(type, ID_SIZE);
    }
    return distance;
}

/* It lacks the two reserved ids, and the upper half of the instance size. */
static void expand_class(struct expander *expander)
{
    constexpr unsigned size_distance = 1 + 5 * ID_SIZE;
    uint64_t size = skip_values(expander, size_distance + 2, 2);

    size = skip_values(expander, size, ID_SIZE);
    size += 2 + peek_number(expander, size, 2) * (ID_SIZE + 1);
    if (!require_bytes(expander, size))
        return;
    begin_object(expander, ITEM_CLASS);
    copy_bytes(expander, 4 * ID_SIZE);
    write_number(expander->out, 0, 2 * ID_SIZE + 2);
    copy_bytes(expander, size - size_distance);
}

static void expand_fixed_item(struct expander *expander, unsigned size, unsigned omitted_size)
{
    if (!require_bytes(expander, size))
        return;
    copy_bytes(expander, size);
    write_number(expander->out, 0, omitted_size);
}

/* Returns false if `tag` starts no heap record, which is what ends a segment. */
static bool expand_item(struct expander *expander, uint8_t tag)
{
    const struct root_terms *root = root_find_terms(tag);

    if (root)
        expand_fixed_item(expander, 1 + (1U + root->ids) * ID_SIZE, 4U * root->numbers);
    else if (tag == ITEM_HEAP_INFO)
        expand_fixed_item(expander, 1 + 4 + ID_SIZE, 0);
    else if (tag == ITEM_CLASS)
        expand_class(expander);
    else if (tag == ITEM_INSTANCE)
        expand_object(expander, tag, ID_SIZE + 4 + peek_number(expander, 1 + 2 * ID_SIZE, 4));
    else if (tag == ITEM_OBJECT_ARRAY)
        expand_object(expander, tag, 4 + ID_SIZE * (1 + peek_number(expander, 1 + ID_SIZE, 4)));
    else if (tag == ITEM_PRIMITIVE_ARRAY)
        expand_primitive_array(expander);
    else
        return false;
    return true;
}

static void expand_string(struct expander *expander)
{
    uint64_t length = peek_number(expander, 1, 2);

    if (!require_bytes(expander, 1 + 2 + length))
        return;
    write_record_header(expander->out, TAG_STRING, length);
    expander->offset += 1 + 2;
    copy_bytes(expander, length);
}

static void expand_load_class(struct expander *expander)
{
    if (!require_bytes(expander, 1 + 2 * ID_SIZE))
        return;
    write_record_header(expander->out, TAG_LOAD_CLASS, 8 + 2 * ID_SIZE);
    expander->offset++;
    for (int i = 0; i < 2; i++) {
        write_number(expander->out, 0, 4);
        copy_bytes(expander, ID_SIZE);
    }
}

/* Returns whether more records follow. */
static bool expand_record(struct expander *expander)
{
    if (!require_bytes(expander, 1))
        return false;
    uint8_t tag = (uint8_t)peek_number(expander, 0, 1);
    if (expander->segment_offset && expand_item(expander, tag))
        return !expander->problem;
    if (tag == TAG_HEAP_SEGMENT && expander->segment_offset &&
        expander->offset - expander->segment_source_offset < MAX_MERGED_SIZE) {
        expander->offset++;
        return true;
    }
    close_segment(expander);
    if (tag == TAG_STRING) {
        expand_string(expander);
    } else if (tag == TAG_LOAD_CLASS) {
        expand_load_class(expander);
    } else if (tag == TAG_HEAP_SEGMENT || tag == TAG_HEAP_END) {
        write_record_header(expander->out, tag, 0);
        expander->segment_offset = tag == TAG_HEAP_SEGMENT ? ftello(expander->out) : 0;
        expander->segment_source_offset = expander->offset++;
    } else {
        expander->problem = must_format("a Tailor record has the unknown tag 0x%02x at offset "
                                        "%" PRIu64,
                                        tag, expander->offset);
    }
    return !expander->problem && tag != TAG_HEAP_END;
}

char *tailor_expand(struct dump_file *source, FILE *out)
{
    struct expander expander = {source, out, .offset = strlen(TAILOR_MAGIC)};

    fwrite(DUMP_MAGIC "3", 1, DUMP_VERSION_SIZE, out);
    write_number(out, ID_SIZE, 4);
    write_number(out, 0, 8);
    while (expand_record(&expander) && !ferror_unlocked(out))
        progress_show_seldom("expanding the dump", expander.offset, source->size);
    close_segment(&expander);
    return expander.problem;
}
