/* The table of Android's showmap: sizes by name, with no addresses. A bugreport of a userdebug
 * build has one for each process. */
#pragma once

#include "space/saved_map.h"

/* All zeroes is the state before the table's header. */
struct showmap {
    size_t number_column_count; /* The last of these columns is the count of mappings. */
    size_t header_line_number;
    bool has_total;
    bool has_64_bit_name, has_32_bit_name;
};

/* Returns whether `line` is the header of a table, and initializes `showmap` if so. */
bool showmap_parse_header(struct showmap *showmap, const char *line, size_t line_number);
/* Reads a line after the header and up to the total. Returns false if it is malformed. */
bool showmap_read_line(struct showmap *showmap, struct saved_map *map, const char *line,
                       size_t line_number);
void showmap_finish(const struct showmap *showmap, struct saved_map *map);
