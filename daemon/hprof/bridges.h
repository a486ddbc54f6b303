/* A bridge of a leak is a clearable reference that is on every path from a source to the leak, so
 * clearing it alone frees the leak. Those of all leaks are found together, in O(m log n). */
#pragma once

#include "hprof/holder_graph.h"

constexpr size_t MAX_LISTED_BRIDGES = 64;

/* `leaks` is an stb_ds array of leaking objects that ROUTE_LEAK reaches. Returns NULL after a
 * message. */
struct bridges *bridges_find(struct holder_graph *holders, struct dump *dump,
                             const uint32_t *leaks);
void bridges_free(struct bridges *bridges);

/* An stb_ds array of the objects that the bridges of `leak` point to, from the leak backwards. Of
 * more than MAX_LISTED_BRIDGES it has the first ones and the last. */
uint32_t *bridges_list_targets(const struct bridges *bridges, uint32_t leak);
