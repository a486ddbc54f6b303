/* A file that the user names: plain or gzipped, with "-" for standard input. */
#pragma once

#include <stdint.h>
#include <zlib.h>

#include "base/units.h"

/* Nothing that is large and real is packed this well. */
#define FREE_INFLATED_SIZE (64 * MIB)
#define MOST_INFLATION 200

/* Returns NULL after a message. */
gzFile input_file_open(const char *path);
/* Says why a read failed, and returns a negative errno. */
int input_file_error(gzFile file, const char *path);
/* How much of it has been read, as it is stored. Of a gzipped pipe zlib tells only what came out.
 */
uint64_t input_file_stored_offset(gzFile file);
/* Returns -EFBIG, after a message, if what has been read inflates to `size` as only a bomb does. */
int input_file_check_inflation(gzFile file, const char *path, uint64_t size);
/* All of it, with a NUL added, for the caller to free. UTF-16 with a byte order mark becomes UTF-8.
 * Returns NULL after a message. */
char *input_file_read_text(const char *path, uint64_t max_size, size_t *size);
