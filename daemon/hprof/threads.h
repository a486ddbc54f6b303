/* The running threads of a dump, and the roots that belong to them. */
#pragma once

#include "hprof/dump.h"

struct dump_thread {
    uint32_t serial;
    uint32_t object;
    const char *name; /* may be NULL */
    bool is_main;     /* of an Android app */
    /* It belongs to Android's collector or to a tool that takes dumps. */
    bool is_housekeeping;
};

struct thread_table {
    struct dump_thread *threads; /* by serial number */
    struct dump_root *roots;     /* those with a serial number, by object */
};

/* It needs the index. */
struct thread_table threads_find(struct dump *dump);
void threads_clear(struct thread_table *table);

/* NULL unless exactly one thread has `serial`: Tailor sets them all to 0. */
const struct dump_thread *threads_get(const struct thread_table *table, uint32_t serial);
const char *threads_get_name(const struct thread_table *table, uint32_t serial);
/* The first of the thread roots that hold `object` and are of `kind` or a later one, or NULL.
 * `skips_transient` leaves out the locals of the main thread and of housekeeping threads. */
const struct dump_root *threads_find_root(const struct thread_table *table, uint32_t object,
                                          enum root_kind kind, bool skips_transient);
