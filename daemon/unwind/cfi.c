#include "unwind/cfi.h"

#include "base/containers.h"
#include "unwind/cfi_program.h"
#include "unwind/exidx.h"

/* In the order in which they are searched. Each is opened only when those before it fall short. */
enum table_source {
    SOURCE_EH_FRAME,
    SOURCE_DEBUG_FRAME,
    SOURCE_DEBUG_FILE,
    SOURCE_MINI_DEBUG_INFO,
    SOURCE_COUNT,
};

struct cfi {
    const struct module *module;
    struct module_elf opened;
    struct mini_elf *mini;
    struct exidx exidx;
    struct cfi_table tables[SOURCE_COUNT];
    size_t opened_count;
};

struct cfi *cfi_new(const struct module *module)
{
    struct cfi *cfi = NEW(struct cfi);

    cfi->module = module;
    cfi->opened = module_open(module);
    if (module->arch == ARCH_ARM)
        cfi->exidx = exidx_of(cfi->opened.elf);
    return cfi;
}

const struct exidx *cfi_exidx(const struct cfi *cfi)
{
    return &cfi->exidx;
}

void cfi_free(struct cfi *cfi)
{
    if (!cfi)
        return;
    for (size_t source = 0; source < cfi->opened_count; source++)
        cfi_table_free(&cfi->tables[source]);
    mini_elf_close(cfi->mini);
    module_close(&cfi->opened);
    free(cfi);
}

/* The bytes from `address` to the end of the first segment of `type` that holds it. An `address`
 * of 0 stands for the start of the segment. */
static struct section read_segment(Elf *elf, uint32_t type, uint64_t address)
{
    GElf_Phdr segment;

    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t skipped = address ? address - segment.p_vaddr : 0;

        if (segment.p_type != type || skipped >= segment.p_filesz)
            continue;
        Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)(segment.p_offset + skipped),
                                              segment.p_filesz - skipped, ELF_T_BYTE);
        if (data)
            return (struct section){data->d_buf, data->d_size, segment.p_vaddr + skipped, NULL};
    }
    return (struct section){0};
}

static void open_eh_frame(struct cfi_table *table, Elf *elf)
{
    table->is_eh_frame = true;
    table->search_table = read_segment(elf, PT_GNU_EH_FRAME, 0);
    table->entries = section_read(elf, ".eh_frame");
    if (table->entries.bytes)
        return;
    /* In a file without section headers, only the search table says where the entries are. */
    const struct section *header = &table->search_table;
    struct byte_reader reader = byte_reader_create(header->bytes, header->size, 1);
    uint8_t encoding = (uint8_t)read_unsigned(&reader, 1);

    byte_reader_skip(&reader, 2);
    uint64_t address = read_encoded_pointer(&reader, encoding, header, table->address_size);
    if (!reader.has_failed && address)
        table->entries = read_segment(elf, PT_LOAD, address);
}

static void open_mini_debug_frame(struct cfi *cfi, struct cfi_table *table)
{
    cfi->mini = mini_elf_open(cfi->opened.elf);
    Elf *elf = mini_elf_get_elf(cfi->mini);
    Elf_Scn *section = elf_section_named(elf, ".debug_frame");
    GElf_Shdr header;

    if (!gelf_getshdr(section, &header))
        return;
    /* A section that was compressed once more cannot be loaded piece by piece. */
    if (header.sh_flags & SHF_COMPRESSED)
        mini_elf_load_section(cfi->mini, section);
    else
        table->mini = cfi->mini;
    table->entries = section_read(elf, ".debug_frame");
}

static struct cfi_table *get_table(struct cfi *cfi, enum table_source source)
{
    struct cfi_table *table = &cfi->tables[source];

    if (source < cfi->opened_count)
        return table;
    cfi->opened_count++;
    table->address_size = abi_of(cfi->module->arch)->word_size;
    if (source == SOURCE_EH_FRAME)
        open_eh_frame(table, cfi->opened.elf);
    else if (source == SOURCE_DEBUG_FRAME)
        table->entries = section_read(cfi->opened.elf, ".debug_frame");
    else if (source == SOURCE_DEBUG_FILE)
        table->entries = section_read(cfi->opened.debug, ".debug_frame");
    else
        open_mini_debug_frame(cfi, table);
    return table;
}

struct frame_rule *cfi_rule_at(struct cfi *cfi, uint64_t address)
{
    const struct module *module = cfi->module;
    struct frame_rule *rule = NULL;
    struct fde fde;

    for (enum table_source source = 0; source < SOURCE_COUNT && !rule; source++) {
        struct cfi_table *table = get_table(cfi, source);

        if (cfi_table_find_fde(table, address, &fde))
            rule = cfi_program_compute_rule(table, &fde, address, abi_of(module->arch));
    }
    /* Nothing calls an entry point, but the tables of Android 6 and 8.0 do not say so. */
    if (rule && fde.start == module->entry && (module->is_loader || !module->is_library))
        rule->is_outermost = true;
    return rule;
}
