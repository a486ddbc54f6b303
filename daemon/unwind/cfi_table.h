/* Finds the entry for an address in .eh_frame or .debug_frame. The formats are those of DWARF 5,
 * section 6.4.1, and of the Linux Standard Base, chapter "Exception Frames". */
#pragma once

#include "base/byte_reader.h"
#include "symbols/mini_elf.h"
#include "symbols/section.h"

/* A common information entry. */
struct cie {
    uint64_t code_alignment;
    uint64_t data_alignment; /* negative as a rule, in two's complement */
    uint64_t return_column;
    uint8_t pointer_encoding;
    bool has_augmentation_data;
    bool is_signal_frame;
    struct byte_reader instructions;
};

/* A frame description entry. */
struct fde {
    struct cie cie;
    uint64_t start;
    uint64_t size;
    struct byte_reader instructions;
};

/* The caller sets the first five fields. All zeroes is an empty table. */
struct cfi_table {
    struct section entries;
    struct section search_table; /* .eh_frame_hdr, if there is one */
    struct mini_elf *mini;       /* set if `entries` has to be loaded from there */
    bool is_eh_frame;
    size_t address_size;
    /* Built for the first address that the search table does not lead to. */
    struct fde_index_entry {
        uint64_t start;
        uint32_t size;
        uint32_t offset;
    } *index;
    bool is_indexed;
};

void cfi_table_free(struct cfi_table *table);
bool cfi_table_find_fde(struct cfi_table *table, uint64_t address, struct fde *fde);

/* Reads a pointer of a DW_EH_PE_ encoding from a reader over the whole of `section`. */
uint64_t read_encoded_pointer(struct byte_reader *reader, uint8_t encoding,
                              const struct section *section, size_t address_size);
