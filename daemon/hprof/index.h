/* From an id to the object's number.
 *
 * Ids are addresses, and most references lead to a neighbour. A sorted list keeps such look-ups in
 * the cache, where a hash table would not. */
#pragma once

#include "hprof/dump.h"

/* Takes the id of each object, and frees them. Also finds the object of each root. */
void dump_make_index(struct dump *dump, uint64_t *ids);
void dump_drop_index(struct dump *dump);
/* NO_OBJECT for null, and for what is not in the dump. */
uint32_t dump_find(const struct dump *dump, uint64_t id);
