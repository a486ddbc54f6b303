/* Which code a process has where, at the moment of the event being handled. */
#pragma once

#include "symbols/module.h"
#include "unwind/rule.h"

#define PC_CACHE_BITS 12
#define SMALL_PC_CACHE_BITS 7

struct code_range {
    uint64_t start;
    uint64_t end;
    uint64_t bias;               /* an address less this is the module's own */
    const struct module *module; /* NULL for code that no ELF file holds */
};

struct cached_pc {
    uint64_t pc;
    uint32_t frame;
    struct quick_rule quick;
};

/* All zeroes is an empty map. */
struct code_map {
    struct code_range *ranges; /* sorted, and not overlapping */
    struct cached_pc *cache;   /* the unwinder's; dropped when code is replaced */
    unsigned cache_bits;
    bool is_seldom_unwound; /* so a small cache will do */
};

void code_map_clear(struct code_map *map);
void code_map_drop_cache(struct code_map *map);
/* Replaces whatever was there. Returns false if the map held just this already. */
bool code_map_add(struct code_map *map, struct code_range range);
/* module_load_bias, except that where a mapping could be either of two code segments that share a
 * page of the file, it is the one that agrees with what `map` has of the module. */
bool code_map_choose_bias(const struct code_map *map, const struct module *module, uint64_t start,
                          uint64_t size, uint64_t offset, uint64_t *bias);
/* Releases the images of JIT code in `held` that `map` no longer leads to, and no frame refers to.
 * Returns whether there were any. */
bool code_map_release_replaced_images(const struct code_map *map, struct module_set *held);
const struct code_range *code_map_find(const struct code_map *map, uint64_t address);
