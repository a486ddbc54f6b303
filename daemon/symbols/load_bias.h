/* Which segment of a module a mapping is. A linker may put several segments in one page of the
 * file, as lld does by default, so a mapping's file offset alone does not always tell. */
#pragma once

#include "proc/maps.h"
#include "symbols/module.h"

/* Decides by the module's other mappings in `maps`. If module_load_bias would take `mapping` for
 * another segment, this narrows it to the bytes of its own, which leave no doubt. Returns false if
 * it is a segment of data. */
bool narrow_to_code_segment(const struct module *module, const struct maps *maps,
                            struct map_entry *mapping);
