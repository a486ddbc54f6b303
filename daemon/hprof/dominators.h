/* An object dominates those that can be reached only through it. */
#pragma once

#include "hprof/graph.h"

/* The reachable objects, each after its dominator. Place 0 stands for all the roots together. */
struct dominators {
    uint32_t count; /* of places */
    uint32_t *objects;
    uint32_t *above; /* the place of the nearest dominator */
};

/* Drops the graph's references on the way, to make room. */
struct dominators dominators_find(struct graph *graph);
void dominators_clear(struct dominators *dominators);
