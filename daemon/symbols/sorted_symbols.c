#include "symbols/sorted_symbols.h"

#include <string.h>
#include <sys/param.h>

#include "base/byte_reader.h"
#include "base/containers.h"
#include "base/units.h"
#include "symbols/module.h"

/* It is the first symbol after the null one. */
#define SORTED_MARKER "$android.symtab.sorted"
constexpr size_t MAX_NAME_SIZE = 4 * KIB;

struct sorted_symbols {
    struct mini_elf *mini;
    const Elf_Data *table;
    const Elf_Data *names;
    size_t entry_size;
    uint64_t mode_bit; /* on 32-bit ARM the low bit of an address marks Thumb code */
};

struct sorted_entry {
    uint64_t name_offset;
    uint64_t address;
    uint64_t size;
};

/* Returns all zeroes for an entry that cannot be read. */
static struct sorted_entry read_entry(struct sorted_symbols *symbols, size_t index)
{
    const uint8_t *bytes = (const uint8_t *)symbols->table->d_buf + index * symbols->entry_size;
    Elf32_Sym entry_32;
    Elf64_Sym entry_64;

    if (!mini_elf_load_bytes(symbols->mini, bytes, symbols->entry_size))
        return (struct sorted_entry){0};
    if (symbols->entry_size == sizeof(entry_64)) {
        memcpy(&entry_64, bytes, sizeof(entry_64));
        return (struct sorted_entry){entry_64.st_name, entry_64.st_value, entry_64.st_size};
    }
    memcpy(&entry_32, bytes, sizeof(entry_32));
    return (struct sorted_entry){entry_32.st_name, entry_32.st_value & ~symbols->mode_bit,
                                 entry_32.st_size};
}

/* Returns "" for a name that cannot be read. */
static const char *read_name(struct sorted_symbols *symbols, uint64_t offset)
{
    size_t end = MIN(symbols->names->d_size, offset + MAX_NAME_SIZE);
    struct byte_reader reader = byte_reader_create(symbols->names->d_buf, end, offset);

    if (reader.has_failed ||
        !mini_elf_load_bytes(symbols->mini, reader.bytes + offset, end - offset))
        return "";
    return read_string(&reader);
}

static const Elf_Data *get_raw_data(Elf *elf, const char *name)
{
    const Elf_Data *data = elf_rawdata(elf_section_named(elf, name), NULL);

    return data && data->d_buf ? data : NULL;
}

struct sorted_symbols *sorted_symbols_open(Elf *outer)
{
    struct sorted_symbols *symbols = NEW(struct sorted_symbols);
    GElf_Ehdr header;

    symbols->mini = mini_elf_open(outer);
    Elf *elf = mini_elf_get_elf(symbols->mini);
    symbols->table = get_raw_data(elf, ".symtab");
    symbols->names = get_raw_data(elf, ".strtab");
    if (symbols->table && symbols->names && gelf_getehdr(elf, &header)) {
        symbols->entry_size = gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT);
        symbols->mode_bit = header.e_machine == EM_ARM;
        if (symbols->table->d_size >= 2 * symbols->entry_size &&
            !strcmp(read_name(symbols, read_entry(symbols, 1).name_offset), SORTED_MARKER))
            return symbols;
    }
    sorted_symbols_close(symbols);
    return NULL;
}

void sorted_symbols_close(struct sorted_symbols *symbols)
{
    if (symbols)
        mini_elf_close(symbols->mini);
    free(symbols);
}

const char *sorted_symbols_find(struct sorted_symbols *symbols, uint64_t address)
{
    struct sorted_entry nearest = {0};
    size_t high = symbols->table->d_size / symbols->entry_size;

    for (size_t low = 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct sorted_entry entry = read_entry(symbols, middle);

        if (entry.address > address) {
            high = middle;
        } else {
            nearest = entry;
            low = middle + 1;
        }
    }
    const char *name =
        address - nearest.address < nearest.size ? read_name(symbols, nearest.name_offset) : "";
    return *name ? name : NULL;
}
