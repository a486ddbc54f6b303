#include "symbols/elf_symbols.h"

#include <sys/param.h>

#include "base/containers.h"
#include "base/text.h"

#define NESTED_SYMBOLS_SEARCHED 8

static void add_table(struct elf_symbols *symbols, Elf *elf, Elf_Scn *section, size_t names)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Ehdr header;
    GElf_Sym entry;
    /* On 32-bit ARM the low bit marks Thumb code. */
    uint64_t mode_bit = gelf_getehdr(elf, &header) && header.e_machine == EM_ARM;

    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        int type = GELF_ST_TYPE(entry.st_info);

        if ((type != STT_FUNC && type != STT_OBJECT) || entry.st_shndx == SHN_UNDEF)
            continue;
        struct elf_symbol symbol = {
            .address = entry.st_value & ~mode_bit,
            .size = entry.st_size,
            .name = elf_strptr(elf, names, entry.st_name),
            .is_global = GELF_ST_BIND(entry.st_info) != STB_LOCAL,
            .is_thumb = entry.st_value & mode_bit,
        };
        if (type == STT_FUNC && symbol.name && *symbol.name)
            arrput(symbols->list, symbol);
        else if (symbol.name && text_ends_with(symbol.name, "_debug_descriptor"))
            arrput(symbols->descriptors, symbol);
    }
}

/* `mini` is NULL unless `elf` is its file. */
static void add_tables(struct elf_symbols *symbols, Elf *elf, struct mini_elf *mini)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) &&
            mini_elf_load_section(mini, section) &&
            mini_elf_load_section(mini, elf_getscn(elf, header.sh_link)))
            add_table(symbols, elf, section, header.sh_link);
    }
}

struct elf_symbols elf_symbols_load(const struct module_elf *opened)
{
    struct elf_symbols symbols = {.mini = mini_elf_open(opened->elf)};
    add_tables(&symbols, opened->elf, NULL);
    add_tables(&symbols, opened->debug, NULL);
    add_tables(&symbols, mini_elf_get_elf(symbols.mini), symbols.mini);
    return symbols;
}

void elf_symbols_free(struct elf_symbols *symbols)
{
    arrfree(symbols->list);
    arrfree(symbols->descriptors);
    mini_elf_close(symbols->mini);
}

uint64_t elf_symbols_data(const struct elf_symbols *symbols, const char *name)
{
    array_for_each (symbol, symbols->descriptors) {
        if (!strcmp(symbol->name, name))
            return symbol->address;
    }
    return 0;
}

/* Among aliases the one that people know comes last: public, plain and short. */
static int compare_symbols(const void *left, const void *right)
{
    const struct elf_symbol *a = left, *b = right;

    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    return COMPARE(a->is_global, b->is_global)                       ?:
           COMPARE(strspn(b->name, "_"), strspn(a->name, "_"))       ?:
           COMPARE(strcspn(b->name, "@"), strcspn(a->name, "@"))     ?: strcmp(b->name, a->name);
}

const struct elf_symbol *elf_symbols_find(struct elf_symbols *symbols, uint64_t address)
{
    size_t low = 0, high = arrlenu(symbols->list);

    if (!symbols->sorted)
        array_sort(symbols->list, compare_symbols);
    symbols->sorted = true;
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (symbols->list[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t back = 1; back <= MIN(low, NESTED_SYMBOLS_SEARCHED); back++) {
        const struct elf_symbol *symbol = &symbols->list[low - back];

        if (address - symbol->address < symbol->size)
            return symbol;
    }
    return NULL;
}

size_t symbol_stem_length(const char *name)
{
    static const char *const suffixes[] = {
        ".llvm.",     ".cold",    ".part.",      ".isra.",   ".constprop.",
        ".lto_priv.", ".__uniq.", ".localalias", ".__part.",
    };
    const char *at = name + strcspn(name, ".@");

    for (; *at == '.'; at += 1 + strcspn(at + 1, ".@")) {
        for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
            if (!strncmp(at, suffixes[i], strlen(suffixes[i])))
                return (size_t)(at - name);
        }
    }
    return (size_t)(at - name);
}
