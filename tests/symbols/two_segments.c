/* A library with an allocator and with code in a second section, which a test links far away. */
#include <stddef.h>

#define FAR [[gnu::section(".far_text"), gnu::noinline]]

[[gnu::noinline]] static void allocate_near(void *(*allocate)(size_t))
{
    allocate(2222);
    __asm__ volatile("");
}

FAR static void call_from_far(void *(*allocate)(size_t))
{
    allocate_near(allocate);
    __asm__ volatile("");
}

void entry(void *(*allocate)(size_t))
{
    call_from_far(allocate);
    __asm__ volatile("");
}

#ifdef WITH_ALLOCATOR
void *scudo_malloc(size_t size)
{
    static char pool[4096];

    return size <= sizeof(pool) ? pool : NULL;
}

void scudo_free(void *)
{
}

[[gnu::constructor]] static void use_allocator(void)
{
    void *(*volatile allocate)(size_t) = scudo_malloc;

    allocate(777);
    __asm__ volatile("");
}
#endif
