/* Reads the memory maps in a file: maps, smaps, showmap, a tombstone of debuggerd (text or
 * protobuf) or xCrash, a logcat capture, or a bugreport (text or zip). */
#pragma once

#include "space/saved_map.h"

/* Both fill `file` with at least one map, which may be damaged, or return a negative errno after a
 * message. The caller calls saved_file_free() in either case. */

/* The file may be gzipped, and "-" is standard input. */
int saved_file_load(struct saved_file *file, const char *path);
int saved_file_parse(struct saved_file *file, const struct saved_input *input);
