/* The contents of an ELF section, whether or not it is stored compressed. */
#pragma once

#include <gelf.h>

struct section {
    const uint8_t *bytes; /* NULL if it is missing or damaged; valid until elf_end */
    size_t size;
    uint64_t address;
    uint8_t *buffer; /* holds `bytes` if they had to be decompressed or joined */
};

/* In a .dwo file, the sections that share `name` are joined. */
struct section section_read(Elf *elf, const char *name);
void section_free(struct section *section);
/* Whether section_read has something to read. */
bool section_exists(Elf *elf, const char *name);

/* The most that `compressed_size` bytes of a target's file may expand to. */
uint64_t get_decompression_limit(uint64_t compressed_size);
