/* A file may hold several dumps: the JDK's hprof agent appends each under one header, and a file
 * opened for appending gets a header for each. */
#pragma once

#include "hprof/dump.h"

/* Where one dump is. Names come from all records after `header_offset`, and objects only from the
 * heap records at `heap_offset` or later. */
struct dump_extent {
    uint64_t header_offset, heap_offset;
};

struct dump_sequence {
    uint32_t dump_count; /* of complete dumps */
    struct dump_extent last;
    uint64_t unread_offset; /* of what is no complete dump or record; the file's size for none */
};

/* Follows the records from `offset`, where the file's first dump ends. */
struct dump_sequence extent_find_later_dumps(struct dump_file *file, uint64_t offset);
