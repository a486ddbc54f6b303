/* MiniDebugInfo: an XZ-compressed ELF file in .gnu_debugdata, with the symbols that .dynsym lacks
 * and, for compiled Java, the unwind tables. An app's can expand to tens of megabytes, but ART
 * compresses it in small blocks, so only the blocks that a reader asks for are decompressed. */
#pragma once

#include <libelf.h>
#include <stdint.h>

struct mini_elf;

/* Returns NULL if there is none. `outer` must outlive it. The other functions take NULL too. */
struct mini_elf *mini_elf_open(Elf *outer);
void mini_elf_close(struct mini_elf *mini);

/* Its section headers can be read. A section's contents are zeroes until they have been loaded. */
Elf *mini_elf_get_elf(const struct mini_elf *mini);
/* Both return false if the data is damaged. `bytes` points into a section's raw data. */
bool mini_elf_load_section(struct mini_elf *mini, Elf_Scn *section);
bool mini_elf_load_bytes(struct mini_elf *mini, const uint8_t *bytes, size_t size);
/* Frees the blocks that lie wholly within these bytes, which then have to be loaded again. */
void mini_elf_unload_bytes(struct mini_elf *mini, const uint8_t *bytes, size_t size);
