#include "symbols/section.h"

#include <endian.h>
#include <inttypes.h>
#include <zlib.h>
#include <zstd.h>

#include "base/byte_reader.h"
#include "base/containers.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

/* libelf 0.188 has neither this number nor the decoder. */
constexpr uint32_t COMPRESSION_ZSTD = 2;
/* The limit is lower than that of a user's file, since sections are read on the device, unasked. */
constexpr uint64_t UNCONDITIONAL_SIZE = 16 * MIB;
constexpr uint64_t MAX_COMPRESSION_RATIO = 200;

enum name_match {
    NAME_DIFFERS,
    NAME_MATCHES,
    NAME_MATCHES_ZDEBUG, /* ".zdebug_info" is GNU's older way to compress ".debug_info" */
};

uint64_t get_decompression_limit(uint64_t compressed_size)
{
    return UNCONDITIONAL_SIZE + compressed_size * MAX_COMPRESSION_RATIO;
}

static enum name_match match_name(Elf *elf, Elf_Scn *section, const char *name)
{
    size_t name_table;
    GElf_Shdr header;

    if (elf_getshdrstrndx(elf, &name_table) || !gelf_getshdr(section, &header) ||
        header.sh_type == SHT_NOBITS)
        return NAME_DIFFERS;
    const char *actual = elf_strptr(elf, name_table, header.sh_name) ?: "";
    if (text_starts_with(actual, ".zdebug") && !strcmp(actual + 2, name + 1))
        return NAME_MATCHES_ZDEBUG;
    return strcmp(actual, name) ? NAME_DIFFERS : NAME_MATCHES;
}

static bool decompress(uint64_t format, struct byte_reader input, uint8_t *output, size_t size)
{
    const uint8_t *packed = input.bytes + input.offset;
    size_t packed_size = input.size - input.offset;
    uLongf actual_size = size;

    if (format == COMPRESSION_ZSTD)
        return ZSTD_decompress(output, size, packed, packed_size) == size;
    return format == ELFCOMPRESS_ZLIB &&
           uncompress(output, &actual_size, packed, packed_size) == Z_OK && actual_size == size;
}

static struct section read_compressed(Elf *elf, const Elf_Data *data, enum name_match match,
                                      const char *name)
{
    struct byte_reader input = byte_reader_create(data->d_buf, data->d_size, 0);
    size_t word_size = gelf_getclass(elf) == ELFCLASS64 ? 8 : 4;
    uint64_t format = ELFCOMPRESS_ZLIB;
    uint64_t size;

    if (match == NAME_MATCHES_ZDEBUG) {
        byte_reader_skip(&input, strlen("ZLIB"));
        size = be64toh(read_unsigned(&input, 8));
    } else {
        format = (uint32_t)read_unsigned(&input, word_size);
        size = read_unsigned(&input, word_size);
        byte_reader_skip(&input, word_size);
    }
    if (input.has_failed || !size)
        return (struct section){0};
    if (size > get_decompression_limit(data->d_size) || size > PTRDIFF_MAX) {
        log_warning("a library's %s would expand from %zu to %" PRIu64
                    " bytes, which is over the limit, so it is not used",
                    name, data->d_size, size);
        return (struct section){0};
    }
    uint8_t *buffer = malloc(size);
    if (buffer && decompress(format, input, buffer, size))
        return (struct section){.bytes = buffer, .size = size, .buffer = buffer};
    log_warning("a library's %s cannot be decompressed (format %" PRIu64 "), so it is not used",
                name, format);
    free(buffer);
    return (struct section){0};
}

static struct section read_part(Elf *elf, Elf_Scn *section, enum name_match match, const char *name)
{
    Elf_Data *data = elf_rawdata(section, NULL);
    GElf_Shdr header;

    if (!data || !data->d_buf || !gelf_getshdr(section, &header))
        return (struct section){0};
    if (match == NAME_MATCHES_ZDEBUG || header.sh_flags & SHF_COMPRESSED)
        return read_compressed(elf, data, match, name);
    return (struct section){.bytes = data->d_buf, .size = data->d_size, .address = header.sh_addr};
}

/* Takes `part` over. */
static void append_part(struct section *whole, struct section part)
{
    if (!whole->bytes) {
        *whole = part;
        return;
    }
    uint8_t *buffer = must_realloc(whole->buffer, whole->size + part.size);

    if (!whole->buffer)
        memcpy(buffer, whole->bytes, whole->size);
    memcpy(buffer + whole->size, part.bytes, part.size);
    whole->bytes = whole->buffer = buffer;
    whole->size += part.size;
    section_free(&part);
}

struct section section_read(Elf *elf, const char *name)
{
    struct section whole = {0};

    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        enum name_match match = match_name(elf, section, name);
        struct section part = match ? read_part(elf, section, match, name) : (struct section){0};

        if (part.bytes)
            append_part(&whole, part);
        /* Only a .dwo file, which no linker has seen, has a section for each type unit. */
        if (match && !text_ends_with(name, ".dwo"))
            break;
    }
    return whole;
}

void section_free(struct section *section)
{
    free(section->buffer);
    *section = (struct section){0};
}

bool section_exists(Elf *elf, const char *name)
{
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        if (match_name(elf, section, name))
            return true;
    }
    return false;
}
