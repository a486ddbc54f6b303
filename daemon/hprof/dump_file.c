#include "hprof/dump_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/output_file.h"
#include "base/progress.h"
#include "hprof/tailor.h"

#define SMALLEST_READ 512
/* Real dumps shrink about fivefold. The allowance is for a heap full of arrays never written. */
#define UNPACKED_ALLOWANCE (512 * MIB)
#define HIGHEST_RATIO 100

const char *dump_scratch_folder(void)
{
    const char *chosen = getenv("TMPDIR");

    if (chosen && *chosen)
        return chosen;
    return access(ANDROID_SCRATCH, F_OK) ? "/var/tmp" : ANDROID_SCRATCH;
}

struct dump_file *dump_file_adopt(int fd, const char *name)
{
    struct dump_file *file = NEW(struct dump_file);
    struct stat status;

    file->name = must_strdup(name);
    file->fd = fd;
    file->size = fstat(fd, &status) ? 0 : (uint64_t)status.st_size;
    file->window = must_calloc(DUMP_WINDOW, 1);
    return file;
}

void dump_file_close(struct dump_file *file)
{
    if (!file)
        return;
    if (file->fd >= 0)
        close(file->fd);
    free(file->window);
    free(file->name);
    free(file->problem);
    free(file);
}

/* Reads grow while they follow one another, and are small again after a jump. */
void dump_file_move_window(struct dump_file *file, uint64_t offset, size_t size)
{
    bool follows = offset >= file->start && offset - file->start < 2 * file->filled;
    size_t wanted = MAX(size, follows ? MIN(2 * file->filled, DUMP_WINDOW) : SMALLEST_READ);
    ssize_t got = pread(file->fd, file->window, wanted, (off_t)offset);

    if (got < 0 && !file->error)
        file->error = log_errno("cannot read %s", file->name);
    got = MAX(got, 0);
    if ((size_t)got < wanted && offset + (size_t)got < file->size && !file->error)
        file->error = log_error(-EIO, "%s shrank while it was being read", file->name);
    memset(file->window + got, 0, wanted - (size_t)got);
    file->start = offset;
    file->filled = wanted;
}

bool dump_file_has_text(struct dump_file *file, uint64_t offset, const char *text)
{
    size_t length = strlen(text);

    return !memcmp(dump_file_at(file, offset, length), text, length);
}

/* Gzip, or the bare zlib stream that Tailor writes. */
static bool is_compressed(const uint8_t *start)
{
    bool is_zlib = start[0] == 0x78 && (start[0] << 8 | start[1]) % 31 == 0;

    return is_zlib || (start[0] == 0x1f && start[1] == 0x8b);
}

static int report_unpack_error(const struct dump_file *file)
{
    return log_errno("cannot unpack %s into %s (set TMPDIR)", file->name, dump_scratch_folder());
}

/* Puts an empty file with no name in the place of the present one, which the caller has kept. */
static int begin_copy(struct dump_file *file)
{
    char *path = must_format("%s/memtraced-XXXXXX", dump_scratch_folder());

    file->size = file->filled = 0;
    file->fd = mkostemp(path, O_CLOEXEC);
    int error = file->fd < 0 ? report_unpack_error(file) : unlink(path);
    free(path);
    return error;
}

/* Returns 1 if more should follow. What is no dump, or too large, is left for its reader to refuse.
 */
static int append_window(struct dump_file *file, size_t size)
{
    const uint8_t *bytes = file->window;
    off_t offset = (off_t)file->size;
    bool is_hole = !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);

    file->size += size;
    errno = ENOSPC;
    if (is_hole ? ftruncate(file->fd, (off_t)file->size) != 0
                : pwrite(file->fd, bytes, size, offset) != (ssize_t)size)
        return report_unpack_error(file);
    return offset ? file->size <= LARGEST_DUMP
                  : is_compressed(bytes) || !memcmp(bytes, DUMP_MAGIC, strlen(DUMP_MAGIC)) ||
                        !memcmp(bytes, TAILOR_MAGIC, strlen(TAILOR_MAGIC));
}

static int copy_stream(struct dump_file *file)
{
    FILE *source = fdopen(file->fd, "rb");
    size_t got;

    if (!source)
        return log_errno("cannot read %s", file->name);
    int status = begin_copy(file) ?: 1;
    while (status > 0 && (got = fread(file->window, 1, DUMP_WINDOW, source))) {
        status = append_window(file, got);
        progress_show("receiving the dump", 0, 0);
    }
    if (ferror(source))
        status = log_errno("cannot read %s", file->name);
    fclose(source);
    return MIN(status, 0);
}

struct inflater {
    struct dump_file *source;
    z_stream stream;
    uint64_t offset; /* of the next byte of `source` */
    int result;      /* of the last inflate() */
};

/* Returns how many bytes it put in `window`. HotSpot's gzip files have a member for each block. */
static size_t inflate_window(struct inflater *inflater, uint8_t *window)
{
    struct dump_file *source = inflater->source;
    z_stream *stream = &inflater->stream;

    stream->next_out = window;
    stream->avail_out = DUMP_WINDOW;
    while (stream->avail_out && inflater->result == Z_OK) {
        uInt size = (uInt)MIN(source->size - inflater->offset, DUMP_WINDOW / 32);

        stream->next_in = (Bytef *)dump_file_at(source, inflater->offset, size);
        stream->avail_in = size;
        inflater->result = inflate(stream, Z_NO_FLUSH);
        inflater->offset += size - stream->avail_in;
        if (inflater->result == Z_STREAM_END &&
            is_compressed(dump_file_at(source, inflater->offset, 2)))
            inflater->result = inflateReset(stream);
    }
    return DUMP_WINDOW - stream->avail_out;
}

static int unpack(struct dump_file *file)
{
    constexpr int zlib_or_gzip = MAX_WBITS + 32;
    struct inflater inflater = {.source = dump_file_adopt(file->fd, file->name)};
    size_t size;

    if (inflateInit2(&inflater.stream, zlib_or_gzip) != Z_OK)
        out_of_memory();
    int status = begin_copy(file) ?: 1;
    while (status > 0 && (size = inflate_window(&inflater, file->window))) {
        status = append_window(file, size);
        file->packed_size = inflater.offset;
        if (file->size > UNPACKED_ALLOWANCE + HIGHEST_RATIO * file->packed_size)
            status = log_error(-EFBIG,
                               "%s unpacks to more than the limit of %s plus %d times its size; if "
                               "you trust it, gunzip it first",
                               file->name, format_size(UNPACKED_ALLOWANCE).text, HIGHEST_RATIO);
        progress_show("unpacking the dump", file->packed_size, inflater.source->size);
    }
    file->has_bad_gzip = inflater.result != Z_STREAM_END;
    if (status >= 0 && file->has_bad_gzip && !file->size)
        status = log_error(-EINVAL, "%s is a damaged or cut gzip file at offset %" PRIu64,
                           file->name, inflater.offset);
    status = inflater.source->error ?: status;
    inflateEnd(&inflater.stream);
    dump_file_close(inflater.source);
    return MIN(status, 0);
}

static int expand_tailored(struct dump_file *file)
{
    struct dump_file *source = dump_file_adopt(file->fd, file->name);
    int error = begin_copy(file);

    if (!error) {
        FILE *out = fdopen(dup(file->fd), "wb");

        if (out) {
            file->problem = tailor_expand(source, out);
            file->size = (uint64_t)ftello(out);
        }
        bool has_failed = !out || ferror(out);
        if ((out && fclose(out)) || has_failed)
            error = report_unpack_error(file);
    }
    file->is_tailored = true;
    error = error ?: source->error;
    dump_file_close(source);
    return error;
}

struct dump_file *dump_file_open(const char *path)
{
    bool is_input = !strcmp(path, "-");
    int fd = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    if (fd < 0) {
        log_errno("cannot read %s", path);
        return NULL;
    }
    struct dump_file *file = dump_file_adopt(fd, is_input ? "standard input" : path);
    int error = !fstat(fd, &status) && S_ISREG(status.st_mode) ? 0 : copy_stream(file);
    if (!error && is_compressed(dump_file_at(file, 0, 2)))
        error = unpack(file);
    if (!error && dump_file_has_text(file, 0, TAILOR_MAGIC))
        error = expand_tailored(file);
    progress_hide();
    if (error) {
        dump_file_close(file);
        return NULL;
    }
    return file;
}
