#include "trace/reader.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/containers.h"
#include "base/input_file.h"
#include "base/log.h"
#include "trace/format.h"

struct trace_reader {
    const char *path;
    gzFile file;
    z_stream stream;
    uint8_t *stored;
    uint8_t *records;
    uint64_t chunk_offset;
    uint64_t file_size;
    uint64_t inflated; /* all the chunks so far */
    bool started;
};

static int check_header(gzFile file, const char *path)
{
    struct trace_header header = {0};
    int size = gzread(file, &header, sizeof(header));
    size_t name_size = strcspn(TRACE_MAGIC, "\r");
    if (size < 0)
        return input_file_error(file, path);
    if (size == 0)
        return log_error(-EINVAL, "%s is empty, not a memtraced trace", path);
    if (size < (int)sizeof(header) &&
        !memcmp(header.magic, TRACE_MAGIC, MIN(size, TRACE_MAGIC_SIZE)))
        return log_error(-EINVAL, "%s is a trace cut inside its header, and holds nothing", path);
    if (memcmp(header.magic, TRACE_MAGIC, name_size) != 0)
        return log_error(-EINVAL, "%s is not a memtraced trace", path);
    if (memcmp(header.magic, TRACE_MAGIC, TRACE_MAGIC_SIZE) != 0)
        return log_error(-EINVAL,
                         "%s is a trace whose line endings were changed in transfer; copy it "
                         "again as a binary file, for example with adb pull",
                         path);
    if (header.version > TRACE_VERSION)
        return log_error(-ENOTSUP,
                         "%s has format version %u, newer than this memtraced reads (%d); "
                         "upgrade memtraced",
                         path, header.version, TRACE_VERSION);
    return 0;
}

struct trace_reader *trace_reader_new(const char *path)
{
    struct trace_reader *reader = NEW(struct trace_reader);
    struct stat status;
    int error;

    reader->path = path;
    reader->file_size = stat(path, &status) ? 0 : (uint64_t)status.st_size;
    reader->file = input_file_open(path);
    if (!reader->file)
        error = -ENOENT;
    else if (inflateInit(&reader->stream) != Z_OK)
        error = log_error(-ENOMEM, "cannot start zlib");
    else
        error = check_header(reader->file, path);
    if (error) {
        trace_reader_free(reader);
        return NULL;
    }
    return reader;
}

void trace_reader_free(struct trace_reader *reader)
{
    if (!reader)
        return;
    if (reader->file)
        gzclose(reader->file);
    inflateEnd(&reader->stream);
    free(reader->stored);
    free(reader->records);
    free(reader);
}

static enum chunk_status read_stored(struct trace_reader *reader, struct chunk_header *header)
{
    reader->chunk_offset = (uint64_t)gztell(reader->file);
    int size = gzread(reader->file, header, sizeof(*header));

    if (size != (int)sizeof(*header))
        return size == 0 ? CHUNK_END_OF_FILE : size < 0 ? CHUNK_DAMAGED : CHUNK_CUT;
    if (header->size > CHUNK_MAX_SIZE || header->stored_size > compressBound(header->size) + KIB)
        return CHUNK_DAMAGED;
    reader->stored = must_realloc(reader->stored, header->stored_size);
    size = gzread(reader->file, reader->stored, header->stored_size);
    if (size != (int)header->stored_size)
        return size < 0 ? CHUNK_DAMAGED : CHUNK_CUT;
    if (header->checksum != chunk_checksum(header, reader->stored))
        return CHUNK_DAMAGED;
    reader->inflated += sizeof(*header) + MAX(header->size, header->stored_size);
    return input_file_check_inflation(reader->file, reader->path, reader->inflated) ? CHUNK_REFUSED
                                                                                    : CHUNK_READ;
}

enum chunk_status trace_read(struct trace_reader *reader, const uint8_t **records, size_t *size)
{
    z_stream *stream = &reader->stream;
    struct chunk_header header;

    do {
        enum chunk_status status = read_stored(reader, &header);

        if (status != CHUNK_READ)
            return status;
    } while (reader->started && header.flags & CHUNK_KEYFRAME);
    reader->started = true;

    if (header.flags & CHUNK_NEW_STREAM)
        inflateReset(stream);
    /* The spare byte lets zlib reach the flush marker, and shows a chunk that holds too much. */
    reader->records = must_realloc(reader->records, (size_t)header.size + 1);
    stream->next_in = reader->stored;
    stream->avail_in = header.stored_size;
    stream->next_out = reader->records;
    stream->avail_out = header.size + 1;
    if (inflate(stream, Z_SYNC_FLUSH) != Z_OK || stream->avail_in || stream->avail_out != 1)
        return CHUNK_DAMAGED;
    *records = reader->records;
    *size = header.size;
    return CHUNK_READ;
}

uint64_t trace_reader_offset(const struct trace_reader *reader)
{
    return reader->chunk_offset;
}

uint64_t trace_reader_file_offset(const struct trace_reader *reader)
{
    return input_file_stored_offset(reader->file);
}

uint64_t trace_reader_file_size(const struct trace_reader *reader)
{
    return reader->file_size;
}
