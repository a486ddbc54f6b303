/* Code that several reachable class loaders have loaded. */
#pragma once

#include "hprof/holding.h"

struct reloaded {
    /* The name of a dex file; or, for code that has none, of one of its classes. */
    const char *name;
    bool is_dex;
    struct holding loaders; /* not yet grouped */
};

/* The most copies first. It needs the index. */
struct reloaded *reloaded_find(struct dump *dump, const struct graph *graph);
void reloaded_free(struct reloaded *all);

/* Once they are grouped: a loader that is held in the commonest way. */
uint32_t reloaded_example(const struct reloaded *reloaded);
