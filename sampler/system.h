/* All that the sampler asks of the machine. It is built without a C library's headers or files, so
 * that one build loads under glibc and under bionic. */
#pragma once

#include <stdckdint.h>
#include <stddef.h>
#include <stdint.h>

#include "sample.h"

#define EXPORT [[gnu::visibility("default")]]
#define HIDDEN [[gnu::visibility("hidden")]]
#define INLINE [[gnu::always_inline]] static inline
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

/* bionic's 32-bit value differs from everyone else's. */
#define NEXT_OBJECT ((void *)-1)
#define NEXT_OBJECT_IN_32_BIT_BIONIC ((void *)-2)

/* These are the same in glibc and bionic, on x86 and ARM. */
enum {
    O_RDONLY = 0,
    O_NONBLOCK = 04000,
    O_CLOEXEC = 02000000,
    X_OK = 1,
    PROT_READ = 1,
    PROT_WRITE = 2,
    RTLD_LAZY = 1,
    RTLD_NOLOAD = 4,
};

extern char **environ;

int open(const char *path, int flags, ...);
ptrdiff_t read(int fd, void *buffer, size_t size);
int close(int fd);
int access(const char *path, int mode);
int mprotect(void *start, size_t size, int protection);
void *dlopen(const char *name, int flags);
void *dlsym(void *handle, const char *name);
char *dlerror(void);
char *getenv(const char *name);
int unsetenv(const char *name);
/* NOLINTBEGIN(bugprone-reserved-identifier): each library has one of the two */
[[gnu::weak]] int *__errno_location(void);
[[gnu::weak]] int *__errno(void);
/* NOLINTEND(bugprone-reserved-identifier) */

INLINE bool is_bionic(void)
{
    return __errno;
}

/* It tells threads apart with no thread-local storage, which bionic has only from Android 10. */
INLINE uintptr_t thread_pointer(void)
{
    uintptr_t pointer;

#if defined(__x86_64__)
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
#elif defined(__i386__)
    __asm__("mov %%gs:0, %0" : "=r"(pointer));
#elif defined(__aarch64__)
    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
#else
    __asm__("mrc p15, 0, %0, c13, c0, 3" : "=r"(pointer));
#endif
    return pointer;
}

/* Returns the thread's id, and leaves errno alone. The mark is wiped at once, or the program's own
 * next gettid could still have it in that register. */
INLINE uintptr_t marked_gettid(uintptr_t mark, uintptr_t address, uintptr_t size,
                               uintptr_t interval)
{
#if defined(__x86_64__)
    register uintptr_t fourth __asm__("r10") = interval;
    uintptr_t result = 186;

    __asm__ volatile("syscall; xor %%edi, %%edi"
                     : "+a"(result), "+D"(mark)
                     : "S"(address), "d"(size), "r"(fourth)
                     : "rcx", "r11", "cc", "memory");
#elif defined(__i386__)
    uintptr_t result = 224;

    __asm__ volatile("int $0x80; xor %%ebx, %%ebx"
                     : "+a"(result), "+b"(mark)
                     : "c"(address), "d"(size), "S"(interval)
                     : "cc", "memory");
#elif defined(__aarch64__)
    register uintptr_t result __asm__("x0") = mark, second __asm__("x1") = address,
                              third __asm__("x2") = size;
    register uintptr_t fourth __asm__("x3") = interval, number __asm__("x8") = 178;

    __asm__ volatile("svc 0"
                     : "+r"(result)
                     : "r"(second), "r"(third), "r"(fourth), "r"(number)
                     : "memory");
#else
    register uintptr_t result __asm__("r0") = mark, second __asm__("r1") = address,
                              third __asm__("r2") = size;
    register uintptr_t fourth __asm__("r3") = interval, number __asm__("r7") = 224;

    __asm__ volatile("svc 0"
                     : "+r"(result)
                     : "r"(second), "r"(third), "r"(fourth), "r"(number)
                     : "memory");
#endif
    return result;
}
