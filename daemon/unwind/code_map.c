#include "unwind/code_map.h"

#include "base/containers.h"

void code_map_drop_cache(struct code_map *map)
{
    free(map->cache);
    map->cache = NULL;
}

void code_map_clear(struct code_map *map)
{
    arrfree(map->ranges);
    code_map_drop_cache(map);
}

static size_t first_ending_after(const struct code_map *map, uint64_t address)
{
    size_t low = 0, high = arrlenu(map->ranges);

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (map->ranges[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct code_range *code_map_find(const struct code_map *map, uint64_t address)
{
    size_t at = first_ending_after(map, address);

    return at < arrlenu(map->ranges) && map->ranges[at].start <= address ? &map->ranges[at] : NULL;
}

bool code_map_add(struct code_map *map, struct code_range range)
{
    const struct code_range *old = code_map_find(map, range.start);

    if (old && old->end >= range.end && old->module == range.module && old->bias == range.bias)
        return false;
    size_t first = first_ending_after(map, range.start), past = first;
    while (past < arrlenu(map->ranges) && map->ranges[past].start < range.end)
        past++;

    if (past > first) {
        struct code_range before = map->ranges[first], after = map->ranges[past - 1];

        before.end = range.start;
        after.start = range.end;
        arrdeln(map->ranges, first, past - first);
        if (after.start < after.end)
            arrins(map->ranges, first, after);
        if (before.start < before.end) {
            arrins(map->ranges, first, before);
            first++;
        }
        code_map_drop_cache(map);
    }
    arrins(map->ranges, first, range);
    return true;
}

static bool has_module_at_bias(const struct code_map *map, const struct module *module,
                               uint64_t bias)
{
    array_for_each (segment, module->code_segments) {
        const struct code_range *range = code_map_find(map, bias + segment->p_vaddr);

        if (range && range->module == module && range->bias == bias)
            return true;
    }
    return false;
}

bool code_map_choose_bias(const struct code_map *map, const struct module *module, uint64_t start,
                          uint64_t size, uint64_t offset, uint64_t *bias)
{
    array_for_each (segment, module->code_segments) {
        if (module_segment_bias(module, segment, start, size, offset, bias) &&
            has_module_at_bias(map, module, *bias))
            return true;
    }
    /* A loader maps the segments in order, so without a known one this is the first. */
    return module_load_bias(module, start, size, offset, bias);
}

/* The unwinder opens a module's tables for its first frame. */
static bool is_unused_jit_image(const struct module *module)
{
    return module->image && !module->is_dex && module->arch != ARCH_UNKNOWN &&
           !module_annex(module, ANNEX_UNWIND_TABLES)->free;
}

bool code_map_release_replaced_images(const struct code_map *map, struct module_set *held)
{
    struct module_set replaced = {0};

    map_for_each (module, held->held) {
        if (is_unused_jit_image(module->key))
            hmputs(replaced.held, *module);
    }
    array_for_each (range, map->ranges)
        (void)hmdel(replaced.held, range->module);
    map_for_each (module, replaced.held)
        (void)hmdel(held->held, module->key);
    bool is_any_replaced = hmlen(replaced.held);
    module_set_clear(&replaced);
    return is_any_replaced;
}
