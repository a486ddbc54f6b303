/* A module's functions, from .symtab, .dynsym, .gnu_debugdata and its debug file. */
#pragma once

#include "symbols/mini_elf.h"
#include "symbols/module.h"

struct elf_symbol {
    uint64_t address;
    uint64_t size;
    const char *name;
    bool is_global;
    bool is_thumb;
};

/* Its names hold for as long as it and the ELF handles do. */
struct elf_symbols {
    struct elf_symbol *list;
    bool sorted;
    struct elf_symbol *descriptors;
    struct mini_elf *mini;
};

struct elf_symbols elf_symbols_load(const struct module_elf *opened);
void elf_symbols_free(struct elf_symbols *symbols);

/* The function that holds the address. Never merely the nearest one. */
const struct elf_symbol *elf_symbols_find(struct elf_symbols *symbols, uint64_t address);
/* The address of one of the descriptors that a runtime keeps for debuggers, or 0. */
uint64_t elf_symbols_data(const struct elf_symbols *symbols, const char *name);
/* The length of a name without its version or a suffix that the compiler gave a clone. */
size_t symbol_stem_length(const char *name);
