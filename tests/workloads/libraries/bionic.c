/* A stand-in for bionic's libc, shaped as Android 11's is: public functions that lead to prefixed
 * ones, and threads that map stacks for themselves. The heap is the real libc's, below these
 * probes. */
#include <sched.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "../workload.h"

void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void libc_free(void *block) __asm__("__libc_free");

FRAME void bionic_marker(void) __asm__("__libc_init");
void bionic_marker(void)
{
}

#ifdef __x86_64__
static void *map_huge_block(size_t size);
#endif

FRAME static void *scudo_malloc(size_t size)
{
#ifdef __x86_64__
    if (size > UINT32_MAX)
        return keep(map_huge_block(size));
#endif
    return libc_malloc(size);
}

FRAME static void *scudo_calloc(size_t count, size_t size)
{
    return keep(libc_calloc(count, size));
}

FRAME static void scudo_free(void *block)
{
    libc_free(block);
}

/* GWP-ASan is reached by an indirect jump, and passes most calls on by another. */
static void *(*volatile next_calloc)(size_t, size_t) = scudo_calloc;

FRAME static void *gwp_asan_calloc(size_t count,
                                   size_t size) __asm__("_ZN12_GLOBAL__N_115gwp_asan_callocEmm");
static void *gwp_asan_calloc(size_t count, size_t size)
{
    return size == 2 ? keep(libc_calloc(count, size)) : next_calloc(count, size);
}

static void *(*volatile dispatch_calloc)(size_t, size_t) = gwp_asan_calloc;

void *malloc(size_t size)
{
    return keep(scudo_malloc(size));
}

void *calloc(size_t count, size_t size)
{
    return dispatch_calloc ? dispatch_calloc(count, size) : keep(scudo_calloc(count, size));
}

void free(void *block)
{
    scudo_free(block);
}

#ifdef __x86_64__

constexpr size_t SIGNAL_STACK_SIZE = 36 << 10;
constexpr size_t SHADOW_STACK_GUARD_SIZE = 16 << 20;

/* Its own system call, so that no frame is another library's. There is no MAP_STACK. */
[[gnu::always_inline]] static inline char *map_memory(size_t size, long protection)
{
    register long flags __asm__("r10") = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    register long fd __asm__("r8") = -1, offset __asm__("r9") = 0;
    long result = SYS_mmap;

    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(0), "S"(size), "d"(protection), "r"(flags), "r"(fd), "r"(offset)
                     : "rcx", "r11", "memory");
    return result < 0 ? NULL : (char *)result;
}

[[gnu::constructor]] FRAME static void reserve_regions(void) __asm__("_ZN5scudo3mapEv");
static void reserve_regions(void)
{
    CHECK(map_memory(8ULL << 30, PROT_NONE));
}

/* Scudo first maps a large block with no access. Nothing here uses the block. */
static void *map_huge_block(size_t size)
{
    return map_memory(size, PROT_NONE);
}

FRAME static void start_thread(void *(*body)(void *), void *argument)
{
    map_memory(SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE);
    map_memory(SHADOW_STACK_GUARD_SIZE, PROT_NONE);
    body(argument);
    _exit(97);
}

/* The new thread finds start_thread()'s arguments at `stack`. */
long clone_thread(long flags, void *stack);
__asm__(".text\n.type clone_thread, @function\nclone_thread: .cfi_startproc\n"
        "mov $56, %eax; syscall; test %eax, %eax; jz 1f; ret\n"
        "1: .cfi_undefined rip; mov (%rsp), %rdi; mov 8(%rsp), %rsi; call start_thread\n"
        ".cfi_endproc\n.size clone_thread, . - clone_thread\n");

/* For threads that never end, and use no thread-local storage. */
int pthread_create(pthread_t *, const pthread_attr_t *attributes, void *(*body)(void *),
                   void *argument)
{
    size_t size;

    CHECK(!pthread_attr_getstacksize(attributes, &size));
    char *stack = map_memory(size, PROT_READ | PROT_WRITE);
    if (!stack)
        return 1;
    void **arguments = (void **)(stack + size) - 2;

    arguments[0] = (void *)body;
    arguments[1] = argument;
    return clone_thread(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD,
                        (void *)arguments) < 0;
}

#endif
