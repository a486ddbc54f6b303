#include "symbols/load_bias.h"

#include <sys/param.h>

/* How many of the module's segments are mapped where `bias` puts them. */
static size_t count_mapped_segments(const struct module *module, const struct maps *maps,
                                    uint64_t inode, uint64_t bias)
{
    size_t count = 0;

    array_for_each (segment, module->load_segments) {
        uint64_t address = bias + segment->p_vaddr;
        const struct map_entry *entry = maps_find(maps, address);

        count +=
            entry && entry->inode == inode &&
            entry->offset + address - entry->start == module->archive_start + segment->p_offset;
    }
    return count;
}

bool narrow_to_code_segment(const struct module *module, const struct maps *maps,
                            struct map_entry *mapping)
{
    uint64_t size = mapping->end - mapping->start;
    uint64_t first_bias;

    if (!module_load_bias(module, mapping->start, size, mapping->offset, &first_bias))
        return true;
    size_t best_count = count_mapped_segments(module, maps, mapping->inode, first_bias);
    uint64_t best_bias = first_bias;
    const GElf_Phdr *best = NULL;

    array_for_each (segment, module->load_segments) {
        uint64_t bias;

        if (!module_segment_bias(module, segment, mapping->start, size, mapping->offset, &bias))
            continue;
        size_t count = count_mapped_segments(module, maps, mapping->inode, bias);
        /* Segments that follow each other in the file and in memory have the same bias. */
        if (count > best_count || (best && bias == best_bias && segment->p_flags & PF_X)) {
            best = segment;
            best_count = count;
            best_bias = bias;
        }
    }
    if (!best)
        return true;
    uint64_t start = MAX(mapping->start, best_bias + best->p_vaddr);
    mapping->offset += start - mapping->start;
    mapping->start = start;
    return best->p_flags & PF_X;
}
