/* Files, lines and inlined functions, from DWARF. */
#pragma once

#include "symbols/module.h"

struct debug_info;

struct source_frame {
    const char *function; /* perhaps mangled; any of these may be missing */
    const char *file;
    uint64_t line;
};

/* Returns NULL if neither the module nor its debug file has DWARF. Both arguments must outlive it.
 */
struct debug_info *debug_info_new(const struct module *module, const struct module_elf *opened);
void debug_info_free(struct debug_info *info);

/* The functions at an address, from the innermost inlined one to the one that holds them all, as
 * an array for the caller to arrfree. */
struct source_frame *debug_info_find(struct debug_info *info, uint64_t address);
