#include "elf_writer.h"

#include <unistd.h>

#include "support.h"

/* Section and symbol names share one string table, which is the first section. */
#define STRING_TABLE_INDEX 1

struct writer {
    Elf *elf;
    char *strings;
    struct section_segment {
        Elf_Scn *section;
        uint32_t type;
    } *segments;
};

static uint32_t add_string(struct writer *writer, const char *text)
{
    uint32_t offset = (uint32_t)arrlenu(writer->strings);

    array_append(writer->strings, text, strlen(text) + 1);
    return offset;
}

static Elf_Data *add_section(struct writer *writer, struct test_section contents, uint32_t type)
{
    Elf_Scn *section = elf_newscn(writer->elf);
    Elf_Data *data = elf_newdata(section);
    GElf_Shdr header = {
        .sh_name = add_string(writer, contents.name),
        .sh_type = type,
        .sh_addr = contents.address,
        .sh_flags = contents.address ? SHF_ALLOC : 0,
        .sh_link = type == SHT_DYNSYM ? STRING_TABLE_INDEX : 0,
    };

    data->d_buf = (void *)contents.bytes;
    data->d_size = contents.size;
    data->d_align = sizeof(uint64_t);
    cr_assert(gelf_update_shdr(section, &header));
    if (contents.segment_type)
        arrput(writer->segments, ((struct section_segment){section, contents.segment_type}));
    return data;
}

static void add_symbols(struct writer *writer, const struct test_symbol *symbols, GElf_Sym *buffer)
{
    struct test_section table = {.name = ".dynsym", .bytes = buffer};

    table.size = gelf_fsize(writer->elf, ELF_T_SYM, TEST_ELF_CAPACITY, EV_CURRENT);
    Elf_Data *data = add_section(writer, table, SHT_DYNSYM);
    data->d_type = ELF_T_SYM;
    for (int i = 0; i < TEST_ELF_CAPACITY && symbols[i].name; i++) {
        GElf_Sym symbol = {
            .st_name = add_string(writer, symbols[i].name),
            .st_info = GELF_ST_INFO(STB_GLOBAL, symbols[i].is_untyped ? STT_NOTYPE : STT_FUNC),
            .st_shndx = STRING_TABLE_INDEX + 1,
            .st_value = symbols[i].address,
            .st_size = symbols[i].size,
        };

        cr_assert(gelf_update_sym(data, i, &symbol));
    }
}

static void add_dynamic_tags(struct writer *writer, const int64_t *tags, GElf_Dyn *buffer)
{
    struct test_section table = {.name = ".dynamic", .bytes = buffer, .segment_type = PT_DYNAMIC};

    table.size = gelf_fsize(writer->elf, ELF_T_DYN, TEST_ELF_CAPACITY, EV_CURRENT);
    Elf_Data *data = add_section(writer, table, SHT_DYNAMIC);
    data->d_type = ELF_T_DYN;
    for (int i = 0; i < TEST_ELF_CAPACITY; i++) {
        GElf_Dyn entry = {.d_tag = tags[i], .d_un.d_val = tags[i] == DT_FLAGS_1 ? DF_1_PIE : 0};

        cr_assert(gelf_update_dyn(data, i, &entry));
    }
}

static void add_segments(struct writer *writer, const GElf_Phdr *literal_segments)
{
    int count = 0;

    while (count < TEST_ELF_CAPACITY && literal_segments[count].p_type)
        count++;
    cr_assert(gelf_newphdr(writer->elf, (size_t)count + arrlenu(writer->segments)));
    /* This gives the sections their file offsets. */
    cr_assert(elf_update(writer->elf, ELF_C_NULL) > 0, "%s", elf_errmsg(-1));
    for (int i = 0; i < count; i++)
        cr_assert(gelf_update_phdr(writer->elf, i, (GElf_Phdr *)&literal_segments[i]));
    array_for_each (segment, writer->segments) {
        GElf_Shdr section;

        cr_assert(gelf_getshdr(segment->section, &section));
        GElf_Phdr header = {
            .p_type = segment->type,
            .p_flags = segment->type == PT_LOAD ? PF_R | PF_X : PF_R,
            .p_offset = section.sh_offset,
            .p_vaddr = section.sh_addr,
            .p_filesz = section.sh_size,
            .p_memsz = section.sh_size,
        };
        cr_assert(gelf_update_phdr(writer->elf, count++, &header));
    }
}

static void write_header(Elf *elf, const struct test_elf *description)
{
    bool is_32_bit = description->machine == EM_ARM || description->machine == EM_386;
    GElf_Ehdr header;

    cr_assert(gelf_newehdr(elf, is_32_bit ? ELFCLASS32 : ELFCLASS64));
    cr_assert(gelf_getehdr(elf, &header));
    header.e_ident[EI_DATA] = ELFDATA2LSB;
    header.e_version = EV_CURRENT;
    header.e_machine = description->machine ?: EM_X86_64;
    header.e_type = description->type ?: ET_DYN;
    header.e_entry = description->entry;
    header.e_shstrndx = STRING_TABLE_INDEX;
    cr_assert(gelf_update_ehdr(elf, &header));
}

int write_test_elf(const struct test_elf *description)
{
    GElf_Sym symbols[TEST_ELF_CAPACITY] = {0};
    GElf_Dyn dynamic_entries[TEST_ELF_CAPACITY] = {0};
    int fd = memory_file(NULL, 0);

    elf_version(EV_CURRENT);
    struct writer writer = {.elf = elf_begin(fd, ELF_C_WRITE, NULL)};
    write_header(writer.elf, description);
    add_string(&writer, "");
    Elf_Data *strings = add_section(&writer, (struct test_section){.name = ".strtab"}, SHT_STRTAB);
    for (int i = 0; i < TEST_ELF_CAPACITY && description->sections[i].name; i++)
        add_section(&writer, description->sections[i], SHT_PROGBITS);
    add_symbols(&writer, description->symbols, symbols);
    add_dynamic_tags(&writer, description->dynamic_tags, dynamic_entries);
    strings->d_buf = writer.strings;
    strings->d_size = arrlenu(writer.strings);
    add_segments(&writer, description->segments);
    cr_assert(elf_update(writer.elf, ELF_C_WRITE) > 0, "%s", elf_errmsg(-1));
    elf_end(writer.elf);
    arrfree(writer.strings);
    arrfree(writer.segments);
    return fd;
}

struct module *create_test_module(const struct test_elf *description)
{
    int fd = write_test_elf(description);
    uint64_t size = (uint64_t)lseek(fd, 0, SEEK_END);
    struct module *module = module_new(fd, description->path ?: "test.so", 0, size);

    cr_assert(module);
    return module;
}
