/* Storage that grows with a dump. Like containers.h, it ends the program when memory runs out: see
 * dump_reserve(). */
#pragma once

#include "base/hot_table.h"

/* An array with an entry for each object or reference, for the caller to free. A new one is zeroed.
 * It is visited in no order, so it asks for huge pages. */
[[gnu::returns_nonnull]] void *column_new(size_t count, size_t size);
[[gnu::returns_nonnull]] void *column_resize(void *column, size_t count, size_t size);

/* hot_table_put(), for any key. */
[[gnu::returns_nonnull]] uint64_t *table_entry(struct hot_table *table, uint64_t key);
uint64_t table_get(const struct hot_table *table, uint64_t key);
