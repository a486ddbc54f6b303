/* Finds the files that hold a module's debug information. Another build's would give wrong names,
 * so each is checked against an id or a checksum in the file that refers to it. */
#pragma once

#include "symbols/module.h"

/* Looks where gdb does, in the target's root, which may be -1, and then in ours. */
void module_find_companions(struct module *module, int root_fd);

/* Whether the module's DWARF refers to a package or a supplementary file that it does not have. */
bool module_lacks_companions(struct module *module);
/* Takes `candidate` as such a file if it is one. `library_name` is the module's name on the
 * device, which a package has with ".dwp" after it. */
void module_offer_companion(struct module *module, const struct module *candidate,
                            const char *library_name);
