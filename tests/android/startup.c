/* Lets a workload that was compiled with glibc's headers run on bionic, with no NDK: the entry
 * point, and the functions that the device's libc lacks. */
#include <errno.h>
#include <malloc.h>
#include <stdckdint.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

int main(int argc, char **argv);
int *get_errno_address(void) __asm__("__errno");
[[noreturn]] void start_libc(void *stack, void (*on_exit)(void), int (*program)(int, char **),
                             void *arrays) __asm__("__libc_init");
void enter_program(void *stack);

[[gnu::used, gnu::visibility("hidden")]] void enter_program(void *stack)
{
    /* Of the arrays of constructors and destructors, none is in use. */
    static void *arrays[8];

    start_libc(stack, nullptr, main, arrays);
}

/* As in the start files of Android 10, it has no unwind table and clears no register. */
__asm__(".text\n.globl _start\n.type _start, %function\n"
#if defined(__x86_64__)
        "_start: mov %rsp, %rdi; and $-16, %rsp; call enter_program\n"
#elif defined(__i386__)
        "_start: mov %esp, %eax; and $-16, %esp; sub $12, %esp; push %eax; call enter_program\n"
#elif defined(__aarch64__)
        "_start: hint #34 /* bti c */; mov x0, sp; b enter_program\n"
#else
        ".thumb_func\n_start: mov r0, sp; b enter_program\n"
#endif
        ".size _start, . - _start\n");

int *__errno_location(void) /* NOLINT(bugprone-reserved-identifier) */
{
    return get_errno_address();
}

int getcontext(ucontext_t *)
{
    abort();
}

void makecontext(ucontext_t *, void (*)(void), int, ...)
{
    abort();
}

int swapcontext(ucontext_t *, const ucontext_t *)
{
    abort();
}

#ifdef LACKS_ALIGNED_ALLOC
void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}
#endif

#ifdef LACKS_REALLOCARRAY
void *reallocarray(void *block, size_t count, size_t size)
{
    return realloc(block, ckd_mul(&size, count, size) ? SIZE_MAX : size);
}
#endif

#ifdef LACKS_VALLOC
void *valloc(size_t size)
{
    return memalign((size_t)getpagesize(), size);
}
#endif

#ifdef LACKS_MALLOPT
int mallopt(int, int)
{
    return 0;
}
#endif

#ifdef LACKS_FEXECVE
int fexecve(int fd, char *const arguments[], char *const environment[])
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return execve(path, arguments, environment);
}
#endif
