/* Split DWARF, in version 5's form and GNU's for version 4. A library keeps a skeleton of each unit
 * and its lines. The functions are in a .dwo file, or in a .dwp file that packages all of those. */
#pragma once

#include "symbols/address_range.h"
#include "symbols/dwarf_image.h"

/* What the split units of one module share. The caller sets the first three fields. */
struct split_context {
    const char *module_path;
    const struct dwarf_image *skeleton_image;
    Elf *package; /* NULL without a .dwp file */
    bool is_package_read;
    struct section package_index;
    struct dwarf_image package_image;
};

struct split_unit;

void split_context_free(struct split_context *context);

/* Returns NULL if `skeleton` is an ordinary unit, or no file holds a unit with its id. */
struct split_unit *split_unit_open(struct split_context *context, Dwarf_Die *skeleton);
void split_unit_close(struct split_unit *unit);

Dwarf_Die split_unit_get_root(const struct split_unit *unit);
/* What dwarf_ranges would give for a DIE of the unit, as an array for the caller to arrfree. */
struct address_range *split_unit_read_ranges(const struct split_unit *unit, Dwarf_Die *die);
