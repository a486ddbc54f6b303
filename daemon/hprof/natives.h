/* Native memory that Java objects own, as registered with libcore's NativeAllocationRegistry. */
#pragma once

#include "hprof/dump.h"

struct native_size {
    uint32_t object;
    uint64_t bytes;
};

/* Each owner once, in order, for the caller to arrfree. It needs the index. */
struct native_size *natives_find(const struct dump *dump);
