/* The symbol table in the MiniDebugInfo of compiled Java, which ART sorts by address and marks as
 * sorted. An app's has hundreds of thousands of methods, so it is searched where it is, and only
 * the blocks on the way are decompressed. */
#pragma once

#include "symbols/mini_elf.h"

struct sorted_symbols;

/* Returns NULL if `outer` has no such table. `outer` must outlive it. */
struct sorted_symbols *sorted_symbols_open(Elf *outer);
void sorted_symbols_close(struct sorted_symbols *symbols);

/* The name of the method that holds `address`, which `symbols` owns; or NULL. */
const char *sorted_symbols_find(struct sorted_symbols *symbols, uint64_t address);
