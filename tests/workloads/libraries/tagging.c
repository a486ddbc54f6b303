/* An allocator that tags its pointers in the top byte, as bionic's does on arm64. */
#include <stdint.h>

#include "../workload.h"

#ifdef __aarch64__
#define TAG (0xb4ULL << 56)
#else
#define TAG 0
#endif

void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_realloc(void *block, size_t size) __asm__("__libc_realloc");
void libc_free(void *block) __asm__("__libc_free");

static void *with_tag(void *block)
{
    return block ? (void *)((uintptr_t)block | TAG) : NULL;
}

static void *without_tag(void *block)
{
    return (void *)((uintptr_t)block & ~(uintptr_t)TAG);
}

FRAME void *malloc(size_t size)
{
    return with_tag(libc_malloc(size));
}

FRAME void *realloc(void *block, size_t size)
{
    return with_tag(libc_realloc(without_tag(block), size));
}

FRAME void free(void *block)
{
    libc_free(without_tag(block));
    keep(block);
}
