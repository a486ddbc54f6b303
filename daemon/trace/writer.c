#include "trace/writer.h"

#include <errno.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/containers.h"
#include "base/log.h"
#include "trace/format.h"

#define FLUSH_MARKER_ROOM 16

struct trace_writer {
    struct output_file *file;
    /* One stream runs through many chunks: a tick on its own is too small to compress well. */
    z_stream stream;
    bool in_stream;
};

struct trace_writer *trace_writer_new(struct output_file *file)
{
    struct trace_header header = {.version = TRACE_VERSION};
    struct trace_writer *writer = NEW(struct trace_writer);

    writer->file = file;
    memcpy(header.magic, TRACE_MAGIC, sizeof(header.magic));
    int error = deflateInit(&writer->stream, Z_DEFAULT_COMPRESSION) != Z_OK
                    ? log_error(-ENOMEM, "cannot start zlib")
                    : output_file_write(file, &header, sizeof(header));
    if (error) {
        trace_writer_free(writer);
        return NULL;
    }
    return writer;
}

void trace_writer_free(struct trace_writer *writer)
{
    if (writer)
        deflateEnd(&writer->stream);
    free(writer);
}

static int write_chunk(struct trace_writer *writer, const uint8_t *records, size_t size,
                       uint32_t flags)
{
    z_stream *stream = &writer->stream;
    struct chunk_header header = {.flags = flags, .size = (uint32_t)size};

    if (!size)
        return 0;
    if (size > CHUNK_MAX_SIZE)
        return log_error(-EFBIG, "cannot write %s: one moment's records are over %s",
                         writer->file->path, format_size(CHUNK_MAX_SIZE).text);
    if (flags & CHUNK_NEW_STREAM)
        deflateReset(stream);

    size_t room = deflateBound(stream, size) + FLUSH_MARKER_ROOM;
    uint8_t *chunk = must_realloc(NULL, sizeof(header) + room);
    stream->next_in = records;
    stream->avail_in = (uInt)size;
    stream->next_out = chunk + sizeof(header);
    stream->avail_out = (uInt)room;
    deflate(stream, Z_SYNC_FLUSH);

    header.stored_size = (uint32_t)(room - stream->avail_out);
    header.checksum = chunk_checksum(&header, chunk + sizeof(header));
    memcpy(chunk, &header, sizeof(header));
    int error = output_file_write(writer->file, chunk, sizeof(header) + header.stored_size);
    free(chunk);
    writer->in_stream = !(flags & CHUNK_KEYFRAME);
    return error;
}

int trace_write(struct trace_writer *writer, const uint8_t *records, size_t size)
{
    return write_chunk(writer, records, size, writer->in_stream ? 0 : CHUNK_NEW_STREAM);
}

int trace_write_keyframe(struct trace_writer *writer, const uint8_t *records, size_t size)
{
    return write_chunk(writer, records, size, CHUNK_NEW_STREAM | CHUNK_KEYFRAME);
}
