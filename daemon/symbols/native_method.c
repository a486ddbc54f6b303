#include "symbols/native_method.h"

#include "base/containers.h"
#include "symbols/module.h"

/* A pointer in the library's data, as it will be once relocated. */
struct pointer {
    uint64_t place;
    uint64_t value;
};

static Elf_Data *section_data(Elf *elf, const char *name, GElf_Shdr *header)
{
    Elf_Scn *section = elf_section_named(elf, name);

    return section && gelf_getshdr(section, header) ? elf_getdata(section, NULL) : NULL;
}

/* The value is in the relocation with RELA, and in place with REL and RELR. */
static struct pointer *list_pointers(Elf *elf, size_t word)
{
    static const char *const tables[] = {".data", ".data.rel.ro"};
    struct pointer *pointers = NULL;
    GElf_Shdr header;
    GElf_Rela relocation;
    Elf_Data *data = section_data(elf, ".rela.dyn", &header);

    for (int i = 0; data && header.sh_type == SHT_RELA && gelf_getrela(data, i, &relocation); i++)
        arrput(pointers, ((struct pointer){relocation.r_offset, (uint64_t)relocation.r_addend}));
    for (size_t table = 0; table < COUNT_OF(tables); table++) {
        data = section_data(elf, tables[table], &header);
        for (size_t at = 0; data && at + word <= data->d_size; at += word) {
            struct pointer pointer = {header.sh_addr + at, 0};

            memcpy(&pointer.value, (char *)data->d_buf + at, word);
            arrput(pointers, pointer);
        }
    }
    return pointers;
}

uint64_t find_native_method(Elf *elf, const char *name)
{
    GElf_Shdr header;
    Elf_Data *strings = section_data(elf, ".rodata", &header);
    const char *found =
        strings ? memmem(strings->d_buf, strings->d_size, name, strlen(name) + 1) : NULL;
    size_t word = gelf_getclass(elf) == ELFCLASS64 ? 8 : 4;
    uint64_t entry = 0, function = 0;

    if (!found)
        return 0;
    struct pointer *pointers = list_pointers(elf, word);
    array_for_each (pointer, pointers) {
        if (pointer->value == header.sh_addr + (uint64_t)(found - (char *)strings->d_buf))
            entry = pointer->place;
    }
    /* An entry is the name, the signature and the function. */
    array_for_each (pointer, pointers) {
        if (entry && !function && pointer->place == entry + 2 * word)
            function = pointer->value;
    }
    arrfree(pointers);
    return function;
}
