#include "hprof/storage.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/containers.h"

#define LARGE_COLUMN (4U << 20)

/* All of its mapping, which could no longer grow in place if it were split. */
static void *with_huge_pages(void *column)
{
    size_t size = malloc_usable_size(column), lead = (uintptr_t)column % (size_t)getpagesize();

    if (size >= LARGE_COLUMN)
        madvise((char *)column - lead, lead + size, MADV_HUGEPAGE);
    return column;
}

void *column_new(size_t count, size_t size)
{
    return with_huge_pages(must_calloc(count, size));
}

void *column_resize(void *column, size_t count, size_t size)
{
    return with_huge_pages(must_realloc(column, count * size));
}

uint64_t *table_entry(struct hot_table *table, uint64_t key)
{
    uint64_t *entry = hot_table_put(table, key ?: UINT64_MAX);

    if (!entry)
        out_of_memory();
    return entry;
}

uint64_t table_get(const struct hot_table *table, uint64_t key)
{
    return hot_table_get(table, key ?: UINT64_MAX);
}
