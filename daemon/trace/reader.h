#pragma once

#include <stddef.h>
#include <stdint.h>

struct trace_reader;

enum chunk_status {
    CHUNK_READ,
    CHUNK_END_OF_FILE,
    CHUNK_CUT,
    CHUNK_DAMAGED,
    CHUNK_REFUSED, /* a decompression bomb; a message has said so */
};

/* Opens a trace, plain or gzipped; "-" is standard input. Returns NULL after a message. The path
 * must outlive it. */
struct trace_reader *trace_reader_new(const char *path);
void trace_reader_free(struct trace_reader *reader);

/* The next chunk's records, which hold until the next call. A keyframe is returned only if it
 * comes first: after that it says nothing new. */
enum chunk_status trace_read(struct trace_reader *reader, const uint8_t **records, size_t *size);
/* Where the chunk that was last tried begins. */
uint64_t trace_reader_offset(const struct trace_reader *reader);
/* How much of the file has been read, as it is stored; and its size, or 0 for a pipe. */
uint64_t trace_reader_file_offset(const struct trace_reader *reader);
uint64_t trace_reader_file_size(const struct trace_reader *reader);
