/* The C functions. Each passes a call that is not sampled straight on, by a jump. */
#include "next.h"
#include "samples.h"

/* The slow ways are apart, so that the quick ones need no frame. */
#define SLOW [[gnu::noinline]] static

/* It keeps its caller's frame on the stack, which a jump would not. */
INLINE void *sampled(void *block, size_t size)
{
    block = samples_add(block, size);
    __asm__ volatile("");
    return block;
}

static bool chooses(size_t size)
{
    next_start();
    return samples_choose(size);
}

static size_t product(size_t count, size_t size)
{
    return ckd_mul(&size, count, size) ? SIZE_MAX : size;
}

SLOW void *slow_malloc(size_t size)
{
    return chooses(size) ? sampled(next.malloc(size), size) : next.malloc(size);
}

EXPORT void *malloc(size_t size)
{
    return passes_unsampled(size) ? next.malloc(size) : slow_malloc(size);
}

SLOW void *slow_calloc(size_t count, size_t size)
{
    size_t whole = product(count, size);

    return chooses(whole) ? sampled(next.calloc(count, size), whole) : next.calloc(count, size);
}

EXPORT void *calloc(size_t count, size_t size)
{
    return passes_unsampled(product(count, size)) ? next.calloc(count, size)
                                                  : slow_calloc(count, size);
}

SLOW void slow_free(void *block)
{
    size_t size;

    if (next_early_size(block))
        return;
    samples_remove(block, &size);
    next.free(block);
}

INLINE void release(void *block)
{
    if (LIKELY(!may_be_sampled(block)))
        next.free(block);
    else
        slow_free(block);
}

EXPORT void free(void *block)
{
    release(block);
}

EXPORT void free_sized(void *block, size_t)
{
    release(block);
}

EXPORT void free_aligned_sized(void *block, size_t, size_t)
{
    release(block);
}

SLOW void *slow_realloc(void *block, size_t size)
{
    bool is_chosen = chooses(size);
    size_t old_size;

    if (next_early_size(block))
        return next_move_early(block, size);
    bool was_reported = samples_remove(block, &old_size);
    void *moved = next.realloc(block, size);
    /* For a size of 0, NULL means that the block has been freed. */
    bool has_failed = !moved && (size || !block);

    if (has_failed && was_reported)
        samples_restore(block, old_size);
    return is_chosen && (moved || has_failed) ? sampled(moved, size) : moved;
}

INLINE void *resize(void *block, size_t size)
{
    return !may_be_sampled(block) && passes_unsampled(size) ? next.realloc(block, size)
                                                            : slow_realloc(block, size);
}

EXPORT void *realloc(void *block, size_t size)
{
    return resize(block, size);
}

EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    return resize(block, product(count, size));
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    return chooses(size) ? sampled(next.memalign(alignment, size), size)
                         : next.memalign(alignment, size);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return chooses(size) ? sampled(next.aligned_alloc(alignment, size), size)
                         : next.aligned_alloc(alignment, size);
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size)
{
    bool is_chosen = chooses(size);
    int error = next.posix_memalign(result, alignment, size);

    if (is_chosen)
        sampled(error ? NULL : *result, size);
    return error;
}

/* 64-bit bionic has neither of these. */
INLINE void *by_pages(void *(*const *allocate)(size_t), size_t size)
{
    bool is_chosen = chooses(size);
    void *block = *allocate ? (*allocate)(size) : NULL;

    return is_chosen ? sampled(block, size) : block;
}

EXPORT void *valloc(size_t size)
{
    return by_pages(&next.valloc, size);
}

EXPORT void *pvalloc(size_t size)
{
    return by_pages(&next.pvalloc, size);
}
