#include "symbols/mini_elf.h"

#include <lzma.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/units.h"
#include "symbols/section.h"

constexpr uint64_t MAX_IMAGE_SIZE = 256 * MIB;
/* xz -9 needs 65 MiB. */
constexpr uint64_t MAX_DECODER_MEMORY = 80 * MIB;

struct mini_elf {
    struct section compressed;
    lzma_index *index;
    bool *is_block_loaded;
    bool is_damaged;
    uint8_t *image; /* anonymous memory, in which a block that is not loaded costs nothing */
    size_t image_size;
    Elf *elf;
};

static void warn_of_limit(void)
{
    log_warning("a library's .gnu_debugdata needs more memory than the limit, so the names and "
                "unwind tables in it are left out");
}

static lzma_index *read_index(const struct section *compressed)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_index *index = NULL;

    if (lzma_file_info_decoder(&stream, &index, MAX_DECODER_MEMORY, compressed->size) != LZMA_OK)
        return NULL;
    stream.next_in = compressed->bytes;
    stream.avail_in = compressed->size;
    lzma_ret status = lzma_code(&stream, LZMA_RUN);
    lzma_end(&stream);
    return status == LZMA_STREAM_END ? index : NULL;
}

static bool decode_block(struct mini_elf *mini, const lzma_index_iter *position)
{
    const uint8_t *input = mini->compressed.bytes + position->block.compressed_file_offset;
    lzma_filter filters[LZMA_FILTERS_MAX + 1];
    lzma_block block = {
        .header_size = lzma_block_header_size_decode(*input),
        .check = position->stream.flags->check,
        .filters = filters,
    };

    if (block.header_size > position->block.total_size ||
        lzma_block_header_decode(&block, NULL, input) != LZMA_OK)
        return false;
    size_t input_offset = block.header_size;
    size_t output_offset = position->block.uncompressed_file_offset;
    size_t output_end = output_offset + position->block.uncompressed_size;
    lzma_ret status = LZMA_MEMLIMIT_ERROR;

    if (lzma_raw_decoder_memusage(filters) > MAX_DECODER_MEMORY)
        warn_of_limit();
    else
        status =
            lzma_block_buffer_decode(&block, NULL, input, &input_offset, position->block.total_size,
                                     mini->image, &output_offset, output_end);
    lzma_filters_free(filters, NULL);
    return status == LZMA_OK && output_offset == output_end;
}

/* Returns the offset at which the block that holds `offset` ends. */
static uint64_t locate_block(const struct mini_elf *mini, uint64_t offset,
                             lzma_index_iter *position)
{
    lzma_index_iter_init(position, mini->index);
    lzma_index_iter_locate(position, offset);
    return position->block.uncompressed_file_offset + position->block.uncompressed_size;
}

static bool load_range(struct mini_elf *mini, uint64_t offset, uint64_t size)
{
    if (offset > mini->image_size || size > mini->image_size - offset)
        return false;
    for (uint64_t end = offset + size; offset < end && !mini->is_damaged;) {
        lzma_index_iter position;

        offset = locate_block(mini, offset, &position);
        bool *is_loaded = &mini->is_block_loaded[position.block.number_in_file - 1];
        mini->is_damaged = !*is_loaded && !decode_block(mini, &position);
        *is_loaded = true;
    }
    return !mini->is_damaged;
}

/* libelf reads the file header and the section headers as soon as it is given the image. */
static bool load_headers(struct mini_elf *mini)
{
    const Elf32_Ehdr *header_32 = (const void *)mini->image;
    const Elf64_Ehdr *header_64 = (const void *)mini->image;

    if (!load_range(mini, 0, sizeof(*header_64)))
        return false;
    if (header_64->e_ident[EI_CLASS] == ELFCLASS32)
        return load_range(mini, header_32->e_shoff, header_32->e_shnum * sizeof(Elf32_Shdr));
    return load_range(mini, header_64->e_shoff, header_64->e_shnum * sizeof(Elf64_Shdr));
}

static bool open_image(struct mini_elf *mini)
{
    uint64_t size = lzma_index_uncompressed_size(mini->index);
    size_t name_table;

    if (size > MIN(MAX_IMAGE_SIZE, get_decompression_limit(mini->compressed.size))) {
        warn_of_limit();
        return false;
    }
    void *image = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (image == MAP_FAILED)
        return false;
    madvise(image, size, MADV_NOHUGEPAGE);
    mini->image = image;
    mini->image_size = size;
    mini->is_block_loaded = must_calloc(lzma_index_block_count(mini->index), sizeof(bool));
    if (load_headers(mini))
        mini->elf = elf_memory(image, size);
    return mini->elf && !elf_getshdrstrndx(mini->elf, &name_table) &&
           mini_elf_load_section(mini, elf_getscn(mini->elf, name_table));
}

struct mini_elf *mini_elf_open(Elf *outer)
{
    struct mini_elf *mini = NEW(struct mini_elf);

    mini->compressed = section_read(outer, ".gnu_debugdata");
    if (mini->compressed.bytes)
        mini->index = read_index(&mini->compressed);
    if (mini->index && open_image(mini))
        return mini;
    mini_elf_close(mini);
    return NULL;
}

void mini_elf_close(struct mini_elf *mini)
{
    if (!mini)
        return;
    elf_end(mini->elf);
    if (mini->image)
        munmap(mini->image, mini->image_size);
    free(mini->is_block_loaded);
    lzma_index_end(mini->index, NULL);
    section_free(&mini->compressed);
    free(mini);
}

Elf *mini_elf_get_elf(const struct mini_elf *mini)
{
    return mini ? mini->elf : NULL;
}

bool mini_elf_load_section(struct mini_elf *mini, Elf_Scn *section)
{
    GElf_Shdr header;

    return !mini ||
           (gelf_getshdr(section, &header) && load_range(mini, header.sh_offset, header.sh_size));
}

bool mini_elf_load_bytes(struct mini_elf *mini, const uint8_t *bytes, size_t size)
{
    return !mini || load_range(mini, (uintptr_t)bytes - (uintptr_t)mini->image, size);
}

void mini_elf_unload_bytes(struct mini_elf *mini, const uint8_t *bytes, size_t size)
{
    if (!mini)
        return;
    size_t page_size = (size_t)getpagesize();
    uint64_t start = (uintptr_t)bytes - (uintptr_t)mini->image;
    uint64_t freed_start = UINT64_MAX;
    uint64_t freed_end = 0;

    for (uint64_t offset = start; offset < MIN(start + size, mini->image_size);) {
        lzma_index_iter position;

        offset = locate_block(mini, offset, &position);
        if (position.block.uncompressed_file_offset < start || offset > start + size)
            continue;
        mini->is_block_loaded[position.block.number_in_file - 1] = false;
        freed_start = MIN(freed_start, roundup(position.block.uncompressed_file_offset, page_size));
        freed_end = offset - offset % page_size;
    }
    if (freed_start < freed_end)
        madvise(mini->image + freed_start, freed_end - freed_start, MADV_DONTNEED);
}
