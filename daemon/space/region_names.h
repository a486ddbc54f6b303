/* Classifies a mapping by its name alone. */
#pragma once

#include "base/containers.h"
#include "trace/record.h"

#define LABEL_THREAD_STACKS "stacks and their guards"
#define LABEL_SHADOW_CALL_STACKS "shadow call stacks"
#define LABEL_BSS "libraries' zeroed data"
#define LABEL_LIBRARY_PADDING "padding in libraries"
#define LABEL_SCUDO_PRIMARY "scudo:primary"
#define LABEL_SCUDO_RESERVE "scudo:primary_reserve"
#define LABEL_CFI_SHADOW "cfi shadow"

struct classification {
    enum region region;
    const char *label;
};

/* A label that is no constant is allocated in `labels`. */
struct classification classify_mapping_name(const char *mapping_name, stbds_string_arena *labels);
bool is_gpu_device(const char *path);
