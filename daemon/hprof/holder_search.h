/* Searches the graph backwards, from an object to what is expected to be alive, for the references
 * whose removal frees it. */
#pragma once

#include "hprof/paths.h"

constexpr unsigned MAX_CUT_SIZE = 32;

/* A minimum cut between an object and everything that is alive. All its arrays are stb_ds's. */
struct cut {
    /* Clearing the first reference of every chain frees the object, and no fewer would. The first
     * chain is one reference of its path by ROUTE_LEAK, and each other leads on to the object.
     * Empty if more than MAX_CUT_SIZE are needed, or if the search took too long. */
    struct reference **chains;
    /* Where one is enough, those that would do, as bridges_list_targets() returns them. */
    uint32_t *alternatives;
};

/* It needs the graph's references and slots, and ROUTE_LEAK. `leaks` is an stb_ds array of
 * leaking objects that ROUTE_LEAK reaches. Returns NULL after a message. */
struct holder_search *holder_search_new(struct dump *dump, const struct graph *graph,
                                        const struct thread_table *threads, const uint32_t *leaks);
void holder_search_free(struct holder_search *search);

/* `object` is one of the `leaks`. */
struct cut holder_search_find_cut(struct holder_search *search, uint32_t object);

void cut_clear(struct cut *cut);
