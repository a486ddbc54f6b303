/* The paths that explain leaks: those that avoid other leaks and the runtime's housekeeping. */
#pragma once

#include "hprof/lifecycle.h"
#include "hprof/threads.h"

/* Whether `root` holds its object only for a moment, whatever the app does. */
bool leak_route_is_transient(const struct graph *graph, const struct thread_table *threads,
                             const struct dump_root *root);

/* Fills in ROUTE_LEAK, which leaves out the transient roots. An object that it reaches only through
 * leaking ones becomes LIFECYCLE_HELD_BY_LEAK, unless it is known to be leaking itself. */
void leak_route_find(struct graph *graph, const struct dump *dump,
                     const struct thread_table *threads);
