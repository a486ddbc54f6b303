#include "symbols/address_range.h"

int compare_range_starts(const void *left, const void *right)
{
    return COMPARE(((const struct address_range *)left)->start,
                   ((const struct address_range *)right)->start);
}

static int compare_address(const void *key, const void *element)
{
    const struct address_range *range = element;
    uint64_t address = *(const uint64_t *)key;

    return address < range->start ? -1 : address >= range->end;
}

void *search_ranges(void *elements, size_t count, size_t element_size, uint64_t address)
{
    char *match =
        elements ? bsearch(&address, elements, count, element_size, compare_address) : NULL;

    /* Functions that the linker has folded into one have equal ranges. */
    while (match && match != elements && !compare_address(&address, match - element_size))
        match -= element_size;
    return match;
}
