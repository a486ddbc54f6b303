/* Growable arrays and hash maps (stb_ds), and allocation for small bookkeeping.
 *
 * These end the program when memory runs out. The tables that grow with a target's heap do not
 * come from here: see hot_table.h. */
#pragma once

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

[[noreturn]] void out_of_memory(void);
[[gnu::returns_nonnull]] void *must_realloc(void *block, size_t size);
[[gnu::returns_nonnull]] void *must_calloc(size_t count, size_t size);
[[gnu::returns_nonnull]] char *must_strdup(const char *text);
[[gnu::returns_nonnull, gnu::format(printf, 1, 2)]] char *must_format(const char *format, ...);

/* open_memstream(): the text is there for the caller to free after fclose(). */
[[gnu::returns_nonnull]] FILE *must_open_text(char **text, size_t *size);

#define STBDS_REALLOC(context, block, size) must_realloc(block, size)
#define STBDS_FREE(context, block) free(block)
#include <stb/stb_ds.h>

#define NEW(type) ((type *)must_calloc(1, sizeof(type)))
#define COUNT_OF(fixed) (sizeof(fixed) / sizeof((fixed)[0]))

#define array_for_each(item, array) \
    for (auto item = (array); item && item < (array) + arrlen(array); item++)
#define map_for_each(entry, map) \
    for (auto entry = (map); entry && entry < (map) + hmlen(map); entry++)
#define array_append(array, items, count) \
    ((count) ? (void)memcpy(arraddnptr(array, count), items, (count) * sizeof(*(array))) : (void)0)
#define array_clear(array) ((array) ? stbds_header(array)->length = 0 : 0)
#define array_sort(array, compare) \
    ((array) ? qsort(array, arrlenu(array), sizeof(*(array)), compare) : (void)0)

/* For qsort: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
