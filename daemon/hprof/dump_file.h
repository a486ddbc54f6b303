/* The bytes of a heap dump, at any offset. They are read through a window and never mapped, so a
 * dump may be larger than our memory or address space. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/units.h"

#define DUMP_MAGIC "JAVA PROFILE 1.0."
#define DUMP_WINDOW ((size_t)128 * 1024)
#define LARGEST_DUMP (64 * GIB)

struct dump_file {
    char *name; /* for messages */
    int fd;
    uint64_t size;
    uint64_t packed_size; /* 0 unless it was gzipped */
    bool has_bad_gzip;
    bool is_tailored; /* it was in Tailor's format */
    char *problem;    /* why that could not all be expanded; may be NULL */
    int error;        /* of the first read that failed, after a message */

    uint8_t *window;
    uint64_t start;
    size_t filled;
};

/* The folder for a file that holds a whole dump. */
const char *dump_scratch_folder(void);

/* A compressed file, a pipe or a file of Tailor's is first unpacked into a file that has no name.
 * Returns NULL after a message. */
struct dump_file *dump_file_open(const char *path);
/* Takes over the descriptor of a plain file. */
struct dump_file *dump_file_adopt(int fd, const char *name);
void dump_file_close(struct dump_file *file);

bool dump_file_has_text(struct dump_file *file, uint64_t offset, const char *text);
void dump_file_move_window(struct dump_file *file, uint64_t offset, size_t size);

/* At most DUMP_WINDOW bytes, which hold until the next call. What cannot be read is zeroes. */
static inline const uint8_t *dump_file_at(struct dump_file *file, uint64_t offset, size_t size)
{
    if (offset < file->start || offset + size > file->start + file->filled)
        dump_file_move_window(file, offset, size);
    return file->window + (offset - file->start);
}
