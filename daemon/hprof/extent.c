#include "hprof/extent.h"

struct dump_sequence extent_find_later_dumps(struct dump_file *file, uint64_t offset)
{
    struct dump_sequence sequence = {.dump_count = 1, .unread_offset = offset};
    struct dump_extent current = {0};
    bool is_in_dump = false;

    while (offset + TAG_HEADER_SIZE <= file->size && !file->error) {
        if (dump_file_has_text(file, offset, DUMP_MAGIC)) {
            current = (struct dump_extent){.header_offset = offset};
            offset += DUMP_HEADER_SIZE;
            is_in_dump = true;
            continue;
        }
        struct tag_header header = tag_header_at(file, offset);
        if (!header.tag || header.end > file->size)
            break;
        if (tag_is_heap(header.tag) && !current.heap_offset) {
            current.heap_offset = offset;
            is_in_dump = true;
        }
        if (current.heap_offset && tag_ends_dump(header.tag)) {
            sequence.dump_count++;
            sequence.last = current;
            current.heap_offset = 0;
            is_in_dump = false;
        }
        offset = header.end;
        if (!is_in_dump)
            sequence.unread_offset = offset;
    }
    return sequence;
}
