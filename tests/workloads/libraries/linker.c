/* A stand-in for bionic's i386 linker, which makes its system calls through the vDSO. Run as a
 * program, it maps the library that its argument names and calls that one's entry point. Neither
 * needs relocating. */
#ifdef __i386__

#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

constexpr long LIBRARY_SIZE = 16384;

void rtld_db_dlactivity(void)
{
}

/* The sixth argument is 0. */
static long call_kernel(uintptr_t entry, long number, const long arguments[5])
{
    const uintptr_t target[] = {entry, (uintptr_t)number};

    __asm__ volatile("push %%ebp; push (%%eax); mov 4(%%eax), %%eax; xor %%ebp, %%ebp\n"
                     "call *(%%esp); pop %%ebp; pop %%ebp"
                     : "=a"(number)
                     : "a"(target), "b"(arguments[0]), "c"(arguments[1]), "d"(arguments[2]),
                       "S"(arguments[3]), "D"(arguments[4])
                     : "memory", "cc");
    return number;
}

[[gnu::used]] static void load_library(const long *stack)
{
    const long *environment = stack + stack[0] + 2;

    while (*environment)
        environment++;
    const Elf32_auxv_t *auxiliary = (const Elf32_auxv_t *)(environment + 1);
    while (auxiliary->a_type != AT_SYSINFO)
        auxiliary++;
    uintptr_t entry = auxiliary->a_un.a_val;
    long fd = call_kernel(entry, SYS_open, (long[5]){stack[2], O_RDONLY});
    const Elf32_Ehdr *library = (const Elf32_Ehdr *)call_kernel(
        entry, SYS_mmap2, (long[5]){0, LIBRARY_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd});

    ((void (*)(void))((uintptr_t)library + library->e_entry))();
    call_kernel(entry, SYS_exit_group, (long[5]){0});
}

__asm__(".text\n.globl _start\n_start: push %esp; call load_library\n");

#endif
