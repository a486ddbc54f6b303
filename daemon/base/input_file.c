#include "base/input_file.h"

#include <byteswap.h>
#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unistr.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/text.h"

static constexpr uint16_t BYTE_ORDER_MARK = 0xfeff;

gzFile input_file_open(const char *path)
{
    gzFile file = strcmp(path, "-") ? gzopen(path, "rbe") : gzdopen(dup(STDIN_FILENO), "rb");

    if (!file)
        log_errno("cannot read %s", path);
    return file;
}

int input_file_error(gzFile file, const char *path)
{
    int cause;

    gzerror(file, &cause);
    return cause == Z_ERRNO ? log_errno("cannot read %s", path)
                            : log_error(-EINVAL, "%s is a damaged or cut gzip file", path);
}

uint64_t input_file_stored_offset(gzFile file)
{
    z_off_t offset = gzdirect(file) ? -1 : gzoffset(file);

    return (uint64_t)(offset < 0 ? gztell(file) : offset);
}

int input_file_check_inflation(gzFile file, const char *path, uint64_t size)
{
    if (size <= FREE_INFLATED_SIZE ||
        (size - FREE_INFLATED_SIZE) / MOST_INFLATION <= input_file_stored_offset(file))
        return 0;
    return log_error(-EFBIG, "%s inflates to more than the limit of %s plus %d times its size%s",
                     path, format_size(FREE_INFLATED_SIZE).text, MOST_INFLATION,
                     gzdirect(file) ? "" : "; if you trust it, gunzip it first");
}

static int check_size(const char *path, uint64_t size, uint64_t max_size)
{
    return size <= max_size ? 0
                            : log_error(-EFBIG, "%s holds more than the limit of %s", path,
                                        format_size(max_size).text);
}

/* PowerShell saves what a program prints as UTF-16. Frees `text`; returns NULL after a message. */
static char *convert_utf16(const char *path, uint16_t *text, size_t *size)
{
    size_t unit_count = *size / sizeof(*text);
    bool is_cut = *size % sizeof(*text);

    if (*text != BYTE_ORDER_MARK) {
        for (size_t i = 0; i < unit_count; i++)
            text[i] = bswap_16(text[i]);
    }
    const uint16_t *invalid = u16_check(text, unit_count);
    char *converted = NULL;
    if (invalid || is_cut) {
        log_error(0, "%s is damaged or cut UTF-16, at offset %zu", path,
                  (invalid ? (size_t)(invalid - text) : unit_count) * sizeof(*text));
    } else {
        /* The terminator is converted too, so that the result has one. */
        text[unit_count] = 0;
        converted = (char *)u16_to_u8(text + 1, unit_count, NULL, size);
        if (!converted)
            out_of_memory();
        --*size;
    }
    free(text);
    return converted;
}

/* Takes `text` over, which has a capacity of 2 bytes past `size`. */
static char *decode_text(const char *path, char *text, size_t *size)
{
    text[*size] = '\0';
    if (text_starts_with(text, "\xff\xfe") || text_starts_with(text, "\xfe\xff"))
        return convert_utf16(path, (uint16_t *)text, size);
    if (text_starts_with(text, "\xef\xbb\xbf"))
        memset(text, ' ', 3);
    return text;
}

char *input_file_read_text(const char *path, uint64_t max_size, size_t *size)
{
    struct stat status;
    int error = stat(path, &status) ? 0 : check_size(path, (uint64_t)status.st_size, max_size);
    gzFile file = error ? NULL : input_file_open(path);
    char *text = NULL;
    int got, cause = Z_OK;

    if (!file)
        return NULL;
    *size = 0;
    do {
        unsigned piece = MIN(MIB, 4 * KIB + *size);

        text = must_realloc(text, *size + piece + sizeof(uint16_t));
        got = gzread(file, text + *size, piece);
        *size += got > 0 ? (size_t)got : 0;
        error = check_size(path, *size, max_size) ?: input_file_check_inflation(file, path, *size);
    } while (got > 0 && !error);

    gzerror(file, &cause);
    if (!error && cause != Z_OK)
        error = input_file_error(file, path);
    gzclose(file);
    if (error) {
        free(text);
        return NULL;
    }
    return decode_text(path, text, size);
}
