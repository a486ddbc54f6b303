#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/output_file.h"

struct trace_writer;

/* Writes the header. Returns NULL, after a message, if it cannot. */
struct trace_writer *trace_writer_new(struct output_file *file);
void trace_writer_free(struct trace_writer *writer);

/* Writes whole records as one chunk, which a reader sees entirely or not at all. */
int trace_write(struct trace_writer *writer, const uint8_t *records, size_t size);
int trace_write_keyframe(struct trace_writer *writer, const uint8_t *records, size_t size);
