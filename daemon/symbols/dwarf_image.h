/* Gives libdw a set of sections of our choosing. libdw 0.188 reads neither zstd nor a .dwp file,
 * puts no limit on decompression, and opens whatever path a file names, even a FIFO. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/section.h"

enum dwarf_section {
    DWARF_INFO,
    DWARF_ABBREV,
    DWARF_STR,
    DWARF_STR_OFFSETS,
    DWARF_RNGLISTS,
    /* A .dwo or .dwp file has, or needs, only those above. */
    DWARF_SPLIT_SECTION_COUNT,
    DWARF_ADDR = DWARF_SPLIT_SECTION_COUNT,
    DWARF_RANGES,
    DWARF_LINE,
    DWARF_LINE_STR,
    DWARF_SECTION_COUNT,
};

/* All zeroes is an empty image. */
struct dwarf_image {
    struct section sections[DWARF_SECTION_COUNT];
    Elf *elf;
    Dwarf *dwarf;
};

/* The sections are valid until `file` is ended. `is_split` selects those whose names end in .dwo.
 */
void dwarf_image_read(struct dwarf_image *image, Elf *file, bool is_split);
/* Sets `dwarf`, or returns false. The sections are taken to be for the same machine as `file`. */
bool dwarf_image_open(struct dwarf_image *image, Elf *file);
void dwarf_image_close(struct dwarf_image *image);
