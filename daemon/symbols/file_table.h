/* The directories and files in the header of a line number program (DWARF 5, section 6.2.4). */
#pragma once

#include "base/byte_reader.h"
#include "symbols/dwarf_image.h"

struct file_entry {
    const char *name;
    uint64_t directory_index;
    char *path; /* made when it is first asked for */
};

/* All zeroes is an empty table. Its names point into the image. */
struct file_table {
    const char *build_directory; /* may be NULL */
    struct file_entry *directories;
    struct file_entry *files;
};

/* `reader` is at the first directory. The caller has set `build_directory`. */
void file_table_read_version_4(struct file_table *table, struct byte_reader reader);
void file_table_read_version_5(struct file_table *table, struct byte_reader reader,
                               const struct dwarf_image *image, size_t offset_size);
void file_table_free(struct file_table *table);

/* The whole path, which the table owns; NULL if it has no such file. */
const char *file_table_get_path(struct file_table *table, uint64_t file_index);
