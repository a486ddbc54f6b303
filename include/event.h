/* What the BPF programs and the daemon share. Every field has a fixed width. */
#pragma once

#include <linux/types.h>

/* The most stack that one event carries. Frames beyond it are cut. */
#define STACK_WINDOW (256 * 1024)
/* What is left of a stack when the ring is filling: a prologue, a return address and arguments. */
#define STACK_MINIMUM 128
/* Stack tops are remembered per thread and per 2^this bytes, so each coroutine has its own. */
#define STACK_GRANULE_BITS 16

/* The leading fields of the kernel's struct pt_regs, which are ABI. */
#if defined(__TARGET_ARCH_x86) || (!defined(__bpf__) && defined(__x86_64__))
#define KERNEL_IS_X86 1
#define X86_USER32_CS 0x23
struct kernel_regs {
    __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    __u64 orig_ax, ip, cs, flags, sp;
};
#else
#define KERNEL_IS_X86 0
#define ARM64_PSTATE_32BIT 0x10
struct kernel_regs {
    __u64 x[31];
    __u64 sp, pc, pstate;
};
#endif

/* Which values an event carries stands beside its type. */
enum event_type {
    EVENT_NONE,
    /* With a stack */
    EVENT_CALL,    /* the two words below the pointer, for a release; or what a `site` asks for */
    EVENT_FAULT,   /* the signal */
    EVENT_MMAP,    /* the address; the first argument; the length searched for, if this is a hint */
    EVENT_MREMAP,  /* the same */
    EVENT_THREAD,  /* an address in the new thread's stack */
    EVENT_SAMPLED, /* the address; the size; the interval above a byte for the `enum sample_type` */
                   /* Plain */
    EVENT_RETURN,  /* the caller's sp; the result; what posix_memalign stored */
    EVENT_MUNMAP,  /* the address; the length */
    EVENT_BRK,     /* the heap's new end */
    EVENT_SAMPLE,  /* as EVENT_SAMPLED */
                   /* A memory_event, for the call that follows it on its thread */
    EVENT_MEMORY,
};

enum event_flag {
    EVENT_STACK_SHED = 1 << 0,    /* the ring was filling: at most STACK_MINIMUM bytes follow */
    EVENT_STACK_GUESSED = 1 << 1, /* the daemon has not yet said where this stack ends */
    EVENT_HAS_HEADER = 1 << 2,    /* the words below a released pointer could be read */
    EVENT_REFUSED = 1 << 3,       /* the mapping was not made, for want of memory */
    EVENT_FOLLOWS_MEMORY = 1 << 4,
};

struct event {
    __u64 time_ns; /* 0 for a return, which depends on no mapping and is spared the clock */
    __u32 pid;
    __u32 tid;
    __u16 type;
    __u16 flags;
    __u32 lost_before; /* low bits of the lost-event count: shows where in the stream a hole is */
};

#define EVENT_VALUES 3

struct plain_event {
    struct event head;
    __u64 values[EVENT_VALUES];
};

struct stack_event {
    struct event head;
    __u64 values[EVENT_VALUES];
    __u64 stack_address;
    __u64 stack_size;
    struct kernel_regs regs;
    __u8 stack[];
};

#define PEEK_TEXT_SIZE 512
#define PEEK_MAX_SIZE 8192

struct memory_event {
    struct event head;
    __u64 size;
    __u8 bytes[];
};

/* What a probe reads through one of its function's arguments. */
enum peek {
    PEEK_NONE,
    PEEK_BYTES,
    PEEK_INDIRECT_BYTES, /* through the pointer that it points at, which is the event's value */
    PEEK_POINTERS,       /* as many as another argument says */
    PEEK_TEXT,
    PEEK_GNU_STRING, /* a std::string of libstdc++, or of libc++ */
    PEEK_LIBCXX_STRING,
};

struct site_key {
    __u64 pc;
    __u64 pid;
};

struct site {
    __u16 is_brief; /* it needs no stack */
    __u16 peek;
    /* Where two arguments are: this far above sp, or if negative in word ~n of kernel_regs. */
    __s32 pointer;
    __s32 count;
    __u32 offset;
    __u32 size;
    __u32 size_offset; /* unless 0, the event's value is the 32 bits at this offset from `count` */
};

/* What is known of a process that we follow. */
struct target_state {
    __u32 reports; /* its mappings and faults become events */
    __u32 wait_status_plus_1;
    __u64 lost_events;
    __u64 lost_hints; /* events of mappings: in a watch /proc makes up for all but their stacks */
};

/* How a program's name must begin: the bits of its 16 bytes that are in the mask. */
struct name_prefix {
    __u64 bytes[2];
    __u64 mask[2];
};

#define NAME_PREFIXES 8

/* What the kernel's BTF would tell, if it had any. */
struct task_layout {
    __u64 stack_field; /* where in task_struct the kernel stack's address is */
    __u64 regs;        /* where in that stack the user's registers are */
    __u64 exit_code;
};

/* The start of one thread's task_struct. */
struct task_copy {
    __u64 wanted_tid;
    __u64 regs_address;
    __u8 bytes[8192];
};

struct stack_key {
    __u64 granule;
    __u64 tid;
};

struct stack_top {
    __u64 address;
    __u64 confirmed;
};
