/* HotSpot does not write the fields of Class objects, so what only those hold seems unreachable. */
#pragma once

#include "hprof/graph.h"

/* Adds a note to a JVM's dump that has such objects, which says how many are among `asked`, a
 * sorted stb_ds array. It needs the graph's references. */
void hidden_references_note(struct dump *dump, const struct graph *graph, const uint32_t *asked);
