/* Arrays of things that each cover a range of addresses. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/containers.h"

/* The first member of each element of such an array. */
struct address_range {
    uint64_t start;
    uint64_t end;
};

/* A linker leaves the debug information of code that it dropped at address 0, or in .debug_ranges
 * at 1, where it can overlap the first functions of a library. */
static inline bool is_live_range(struct address_range range)
{
    return range.start > 1 && range.start < range.end;
}

int compare_range_starts(const void *left, const void *right);
void *search_ranges(void *elements, size_t count, size_t element_size, uint64_t address);

#define ranges_sort(array) array_sort(array, compare_range_starts)
/* The first element of a sorted array that holds `address`, or NULL. */
#define ranges_find(array, address) \
    ((typeof(array))search_ranges(array, arrlenu(array), sizeof(*(array)), address))
