/* What the BPF programs have in common. Nothing here needs the kernel's BTF. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "event.h"

/* It covers the fields of ART's heap that are read together. */
#define MAX_TAGGED_READ_SIZE 1024

/* Fills in the time and the ids. Returns false for a task that has no pid in our namespace. */
__hidden bool begin_event(struct event *head, enum event_type type);
__hidden void count_lost_event(void);
/* Spares the thread that gets this stack a costly search for its top. */
__hidden void note_new_stack(__u32 pid, __u64 top);
__hidden void emit_memory(const struct event *head, __u64 address, __u64 size, bool is_text);
__hidden int emit_plain(struct plain_event *event);
__hidden int emit_stack(struct plain_event *event, const struct kernel_regs *regs);

/* Negating a pointer twice leaves its bits, which the verifier then takes for a number. */
static __always_inline __u64 address_of(const void *pointer)
{
    __u64 address = (__u64)pointer;

    asm volatile("%0 = -%0; %0 = -%0" : "+r"(address) : : "memory");
    return address;
}

#if KERNEL_IS_X86

static __always_inline bool is_32_bit(const struct kernel_regs *regs)
{
    return (regs->cs & 0xffff) == X86_USER32_CS;
}

static __always_inline __u64 return_address_size(const struct kernel_regs *regs)
{
    return is_32_bit(regs) ? 4 : 8;
}

static __always_inline __u64 stack_pointer(const struct kernel_regs *regs)
{
    return regs->sp;
}

static __always_inline __u64 program_counter(const struct kernel_regs *regs)
{
    return regs->ip;
}

static __always_inline __u64 result_register(const struct kernel_regs *regs)
{
    return regs->ax;
}

/* Only where the stack and the first argument are as they were at the function's entry. */
static __always_inline __u64 first_argument(const struct kernel_regs *regs)
{
    __u32 on_stack = 0;

    if (!is_32_bit(regs))
        return regs->di;
    bpf_probe_read_user(&on_stack, sizeof(on_stack), (void *)(regs->sp + 4));
    return on_stack;
}

static __always_inline __u64 second_register(const struct kernel_regs *regs)
{
    return regs->si;
}

static __always_inline __u64 untagged(__u64 pointer)
{
    return pointer;
}

#else

static __always_inline bool is_32_bit(const struct kernel_regs *regs)
{
    return regs->pstate & ARM64_PSTATE_32BIT;
}

static __always_inline __u64 return_address_size(const struct kernel_regs *regs)
{
    (void)regs;
    return 0;
}

static __always_inline __u64 stack_pointer(const struct kernel_regs *regs)
{
    __u64 narrow = regs->x[13], wide = regs->sp;

    /* Both are loaded, since the verifier allows no choice of offset into a context. */
    barrier_var(narrow);
    barrier_var(wide);
    return is_32_bit(regs) ? narrow : wide;
}

static __always_inline __u64 program_counter(const struct kernel_regs *regs)
{
    return regs->pc;
}

static __always_inline __u64 result_register(const struct kernel_regs *regs)
{
    return regs->x[0];
}

static __always_inline __u64 first_argument(const struct kernel_regs *regs)
{
    return regs->x[0];
}

static __always_inline __u64 second_register(const struct kernel_regs *regs)
{
    return regs->x[1];
}

/* Android tags heap pointers in the top byte. */
static __always_inline __u64 untagged(__u64 pointer)
{
    return pointer << 8 >> 8;
}

#endif

/* Reads 32 bits through a tagged pointer. Returns them, or a negative errno. */
__s64 read_tagged_word(__u64 pointer);

/* Reads through a pointer that may have a tag. Under synchronous MTE the read needs that tag, and
 * otherwise the kernel may refuse it. `size` is a multiple of 4. Returns 0, or a negative errno. */
static __always_inline long read_heap(void *buffer, __u64 size, __u64 pointer)
{
    long error = bpf_probe_read_user(buffer, size, (void *)untagged(pointer));

    if (!error || pointer == untagged(pointer) || size > MAX_TAGGED_READ_SIZE)
        return error;
    for (__u64 offset = 0; offset < MAX_TAGGED_READ_SIZE && offset < size; offset += 4) {
        __s64 word = read_tagged_word(pointer + offset);

        if (word < 0)
            return word;
        *(__u32 *)(buffer + offset) = (__u32)word;
    }
    return 0;
}

/* Returns the length with the NUL, or a negative errno. */
static __always_inline long read_heap_text(void *buffer, __u64 size, __u64 pointer)
{
    long length = bpf_probe_read_user_str(buffer, size, (void *)untagged(pointer));

    if (length >= 0 || pointer == untagged(pointer))
        return length;
    return bpf_probe_read_user_str(buffer, size, (void *)pointer);
}

/* For tracepoints, which fire for every process and are not handed the user's registers. */
__hidden bool is_target(__u32 pid);
/* The current task has just begun a 32-bit program. */
__hidden void note_newborn(__u32 pid);
/* That of the current task, or NULL. */
__hidden struct target_state *current_target(void);
/* The kernel address of the registers. */
__hidden const void *user_regs(void);
