/* A result that is printed into a file, which appears whole or not at all: not even a signal leaves
 * a part of it behind. There is one at a time. */
#pragma once

#include <stdio.h>

struct output_stream;

/* "-" is standard output. Returns NULL after a message. */
struct output_stream *output_stream_open(const char *path, bool is_gzipped);
FILE *output_stream_file(struct output_stream *stream);
/* Returns a negative errno after a message if it was to be kept, and could not be. */
int output_stream_close(struct output_stream *stream, bool keeps);
