/* Takes a function out of this library's dynamic symbol table. The loader reads that table from
 * memory at each look-up, and passes over a local symbol. */
#include "exports.h"

/* From the ELF specification. */
enum {
    DT_NULL = 0,
    DT_HASH = 4,
    DT_SYMTAB = 6,
    LOCAL_FUNCTION = 2, /* STB_LOCAL and STT_FUNC */
};

struct dynamic_entry {
    uintptr_t tag, value;
};

struct symbol {
    uint32_t name;
#if __SIZEOF_POINTER__ == 4
    uint32_t value, size;
#endif
    uint8_t info, other;
    uint16_t section;
#if __SIZEOF_POINTER__ == 8
    uint64_t value, size;
#endif
};

HIDDEN extern char library_start[] __asm__("__ehdr_start");
HIDDEN extern const struct dynamic_entry dynamic_section[] __asm__("_DYNAMIC");

static void *find_table(uintptr_t tag)
{
    const struct dynamic_entry *entry = dynamic_section;

    while (entry->tag != DT_NULL && entry->tag != tag)
        entry++;
    /* glibc makes these offsets into addresses, and bionic does not. */
    if (entry->value < (uintptr_t)library_start)
        return library_start + entry->value;
    return (void *)entry->value;
}

void exports_hide(void *const functions[], size_t function_count)
{
    struct symbol *symbols = find_table(DT_SYMTAB);
    uint32_t symbol_count = ((const uint32_t *)find_table(DT_HASH))[1];
    /* The table follows the file's header, in a segment that holds no code. */
    size_t size = (size_t)((char *)(symbols + symbol_count) - library_start);

    if (!function_count || mprotect(library_start, size, PROT_READ | PROT_WRITE))
        return;
    for (size_t s = 0; s < symbol_count; s++) {
        for (size_t f = 0; f < function_count; f++) {
            if (library_start + symbols[s].value == functions[f])
                symbols[s].info = LOCAL_FUNCTION;
        }
    }
    mprotect(library_start, size, PROT_READ);
}
