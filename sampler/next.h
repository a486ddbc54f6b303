/* The allocator that comes after us. */
#pragma once

#include "system.h"

struct allocator {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    int (*posix_memalign)(void **result, size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*pvalloc)(size_t size);
};

/* Until next_start() has found the real ones, the first four serve dlsym from a small store. */
HIDDEN extern struct allocator next;

/* Does nothing after the first call. */
HIDDEN void next_start(void);
/* NULL if there is none. It leaves errno as it was. */
HIDDEN void *next_function(const char *name);
/* The size of a block from that store, which is never freed; 0 for any other. */
HIDDEN size_t next_early_size(const void *block);
HIDDEN void *next_move_early(void *block, size_t size);
/* In operators.c. It looks for C++'s operators while nothing is being sampled yet. */
HIDDEN void operators_start(void);
/* In exec.c. It looks for its functions now, since dlsym is not safe after fork. */
HIDDEN void exec_start(void);
