/* Finds the objects that only suppressed references hold, all in one pass over the graph. */
#pragma once

#include "base/suppressions.h"
#include "hprof/paths.h"

/* It needs the graph's references and slots, and ROUTE_LEAK. */
struct suppression_search *suppression_search_run(const struct dump *dump,
                                                  const struct graph *graph,
                                                  const struct thread_table *threads,
                                                  const struct suppression_list *list);
void suppression_search_free(struct suppression_search *search);

/* A pattern that matches the class of `object`; or, if each path to it from a live object or a root
 * has a matching step, one of those patterns. NULL otherwise, or if ROUTE_LEAK does not reach it.
 */
struct suppression *suppression_search_get_match(const struct suppression_search *search,
                                                 uint32_t object);
