/* A file that replaces an older one only when its writer says so. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Where root may write on Android, which has no /tmp or /var. */
#define ANDROID_SCRATCH "/data/local/tmp"

#define OUTPUT_TEMPORARY_PATTERN ".memtraced-??????"

struct output_file {
    int fd;
    char *path;
    char *temporary; /* NULL once committed, and for a pipe or a device */
};

/* What is at `path` and must not be replaced, such as "symbolic link"; NULL if it is a regular file
 * or nothing. */
const char *output_file_get_obstacle(const char *path);
/* The file has mode 0600. A symbolic link to a file is refused: we usually run as root. The
 * descriptor of a FIFO or a device does not block. */
int output_file_open(struct output_file *file, const char *path);
int output_file_write(struct output_file *file, const void *bytes, size_t size);
/* Puts the file in its place. Writing may go on afterwards. */
int output_file_commit(struct output_file *file);
/* Removes a file that was not committed. */
int output_file_close(struct output_file *file);
/* Puts a whole new file in the place of whatever is there, even a link. It prints no message. */
int output_file_replace(const char *path, mode_t mode, const void *bytes, size_t size);
