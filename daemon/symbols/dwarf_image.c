#include "symbols/dwarf_image.h"

#include <string.h>

#include "base/containers.h"

#define NAME_SIZE 24

/* This is also the image's string table, which must begin with an empty string. */
static const struct section_names {
    char none[1];
    char of[DWARF_SECTION_COUNT][NAME_SIZE];
    char frame[NAME_SIZE];
} names = {
    .of =
        {
            [DWARF_INFO] = ".debug_info",
            [DWARF_ABBREV] = ".debug_abbrev",
            [DWARF_STR] = ".debug_str",
            [DWARF_STR_OFFSETS] = ".debug_str_offsets",
            [DWARF_RNGLISTS] = ".debug_rnglists",
            [DWARF_ADDR] = ".debug_addr",
            [DWARF_RANGES] = ".debug_ranges",
            [DWARF_LINE] = ".debug_line",
            [DWARF_LINE_STR] = ".debug_line_str",
        },
    .frame = ".debug_frame",
};

void dwarf_image_read(struct dwarf_image *image, Elf *file, bool is_split)
{
    size_t count = is_split ? DWARF_SPLIT_SECTION_COUNT : DWARF_SECTION_COUNT;

    for (size_t i = 0; i < count; i++) {
        char *name = must_format("%s%s", names.of[i], is_split ? ".dwo" : "");
        struct section *section = &image->sections[i];

        *section = section_read(file, name);
        /* libdw hands out strings without checking that they end. */
        while ((i == DWARF_STR || i == DWARF_LINE_STR) && section->size &&
               section->bytes[section->size - 1])
            section->size--;
        free(name);
    }
}

/* `name` points into `names`. Returns the index of the section, or 0. */
static size_t add_section(Elf *elf, const char *name, uint32_t type, const void *bytes, size_t size)
{
    Elf_Scn *section = elf_newscn(elf);
    Elf_Data *data = elf_newdata(section);
    GElf_Shdr header = {
        .sh_name = (uint32_t)(name - (const char *)&names),
        .sh_type = type,
        .sh_size = size,
    };

    if (!data || !gelf_update_shdr(section, &header))
        return 0;
    data->d_buf = (void *)bytes;
    data->d_size = size;
    return elf_ndxscn(section);
}

bool dwarf_image_open(struct dwarf_image *image, Elf *file)
{
    static const uint8_t empty_frame_table[4];
    GElf_Ehdr header;

    if (!gelf_getehdr(file, &header))
        return false;
    image->elf = elf_clone(file, ELF_C_EMPTY);
    if (!image->elf || !gelf_newehdr(image->elf, gelf_getclass(file)))
        return false;
    header.e_phnum = 0;
    header.e_shstrndx =
        (uint16_t)add_section(image->elf, names.none, SHT_STRTAB, &names, sizeof(names));
    gelf_update_ehdr(image->elf, &header);
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
        const struct section *section = &image->sections[i];

        if (section->size)
            add_section(image->elf, names.of[i], SHT_PROGBITS, section->bytes, section->size);
    }
    /* Without it libdw rejects a supplementary file that holds only strings. */
    add_section(image->elf, names.frame, SHT_PROGBITS, empty_frame_table,
                sizeof(empty_frame_table));
    image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
    return image->dwarf;
}

void dwarf_image_close(struct dwarf_image *image)
{
    dwarf_end(image->dwarf);
    elf_end(image->elf);
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
        section_free(&image->sections[i]);
    *image = (struct dwarf_image){0};
}
