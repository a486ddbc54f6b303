#pragma once

#include "hprof/extent.h"

struct scan_result {
    uint64_t *ids;       /* of each object, for the caller to free */
    uint64_t end_offset; /* of the dump's last record; 0 if that was not reached */
};

/* The first pass: where each object is, the roots, and the classes with their names. It stops at
 * damage, and keeps what came before. */
struct scan_result dump_scan(struct dump *dump, struct dump_extent extent);
