/* The line number program of one unit (DWARF 5, section 6.2). libdw merges all of its sequences,
 * so the rows of a function that the linker dropped give wrong lines to the code at low addresses.
 */
#pragma once

#include "symbols/address_range.h"
#include "symbols/file_table.h"

struct line_row {
    struct address_range range;
    uint32_t file_index;
    uint32_t line; /* 0 for code that belongs to no line */
};

/* All zeroes is an empty table. */
struct line_table {
    struct line_row *rows; /* sorted; those after any damage are left out */
    struct file_table files;
};

/* Reads the program at `offset` in .debug_line. `build_directory` may be NULL. */
struct line_table line_table_read(const struct dwarf_image *image, uint64_t offset,
                                  const char *build_directory);
void line_table_free(struct line_table *table);
