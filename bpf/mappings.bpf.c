/* Mappings being made, refused and removed. No uprobe is involved, so this covers 32-bit ARM. */
#include "cpu_hotplug.bpf.h"
#include "sample.h"
#include "shared.h"

#define ENOMEM 12
#define MAX_ERRNO 4095
#define SEARCH_TOP_DOWN 1
#define CLONE_THREAD 0x10000
#define CLONE_ARGS_STACK_OFFSET 40
#define ROOM_FOR_ARGUMENTS 16

/* The numbers for 32-bit processes are the same on x86 and ARM. */
enum {
    MMAP_32 = 192,
    MREMAP_32 = 163,
    MUNMAP_32 = 91,
    BRK_32 = 45,
    GETTID_32 = 224
};

#if KERNEL_IS_X86
enum {
    MMAP_64 = 9,
    MREMAP_64 = 25,
    MUNMAP_64 = 11,
    BRK_64 = 12,
    GETTID_64 = 186
};
#define SYSCALL_NUMBER_OFFSET __builtin_offsetof(struct kernel_regs, orig_ax)
#else
enum {
    MMAP_64 = 222,
    MREMAP_64 = 216,
    MUNMAP_64 = 215,
    BRK_64 = 214,
    GETTID_64 = 178
};
/* pt_regs goes on with orig_x0 and syscallno. */
#define ORIGINAL_X0_OFFSET sizeof(struct kernel_regs)
#define SYSCALL_NUMBER_OFFSET (ORIGINAL_X0_OFFSET + 8)
#endif

enum {
    CLONE3 = 435
};

const volatile bool takes_samples;
/* In a watch, which hooks system calls only while some process has the sampler. */
const volatile bool takes_only_samples;

static __always_inline __u32 syscall_number(const void *regs)
{
    __u32 number = 0;

    bpf_probe_read_kernel(&number, sizeof(number), regs + SYSCALL_NUMBER_OFFSET);
    return number;
}

static __always_inline enum event_type mapping_call(__u32 number, bool narrow)
{
    if (number == (narrow ? MMAP_32 : MMAP_64))
        return EVENT_MMAP;
    if (number == (narrow ? MREMAP_32 : MREMAP_64))
        return EVENT_MREMAP;
    if (number == (narrow ? MUNMAP_32 : MUNMAP_64))
        return EVENT_MUNMAP;
    return number == (narrow ? BRK_32 : BRK_64) ? EVENT_BRK : EVENT_NONE;
}

struct call {
    __u64 mask;
    __u64 first;
    __u64 second;
};

static __always_inline struct call read_call(const void *address, struct kernel_regs *regs)
{
    bpf_probe_read_kernel(regs, sizeof(*regs), address);
    struct call call = {.mask = is_32_bit(regs) ? 0xffffffff : ~0ULL};

#if KERNEL_IS_X86
    call.first = is_32_bit(regs) ? regs->bx : regs->di;
    call.second = is_32_bit(regs) ? regs->cx : regs->si;
#else
    bpf_probe_read_kernel(&call.first, sizeof(call.first), address + ORIGINAL_X0_OFFSET);
    call.second = regs->x[1];
#endif
    call.first = untagged(call.first & call.mask);
    call.second &= call.mask;
    return call;
}

static __always_inline int report_sample(const void *address, __u32 number,
                                         struct plain_event *event, struct kernel_regs *regs)
{
    struct call call = read_call(address, regs);

    if ((call.first & ~SAMPLE_TYPE_MASK) != SAMPLE_MARK ||
        number != (is_32_bit(regs) ? GETTID_32 : GETTID_64))
        return 0;
    __u64 type = call.first & SAMPLE_TYPE_MASK;
    if (!begin_event(&event->head, type == SAMPLE_ALLOCATION ? EVENT_SAMPLED : EVENT_SAMPLE) ||
        !is_target(event->head.pid))
        return 0;
    event->values[0] = untagged(call.second);
#if KERNEL_IS_X86
    event->values[1] = regs->dx & call.mask;
    event->values[2] = ((is_32_bit(regs) ? regs->si : regs->r10) & call.mask) << 8 | type;
#else
    event->values[1] = regs->x[2] & call.mask;
    event->values[2] = (regs->x[3] & call.mask) << 8 | type;
#endif
    return type == SAMPLE_ALLOCATION ? emit_stack(event, regs) : emit_plain(event);
}

/* This runs at the end of every system call of the machine, so it leaves as early as it can. */
SEC("raw_tp/sys_exit")
int on_syscall_end(struct bpf_raw_tracepoint_args *context)
{
    const void *address = (void *)context->args[0];
    __u32 number = syscall_number(address);
    struct plain_event event = {0};
    struct kernel_regs regs;

    if (takes_samples && (number == GETTID_32 || number == GETTID_64))
        return report_sample(address, number, &event, &regs);
    if (takes_only_samples ||
        (mapping_call(number, false) == EVENT_NONE && mapping_call(number, true) == EVENT_NONE))
        return 0;
    if (!begin_event(&event.head, EVENT_NONE) || !is_target(event.head.pid))
        return 0;
    struct call call = read_call(address, &regs);
    __u64 result = context->args[1] & call.mask, error = -result & call.mask;

    /* A high 32-bit address is negative too, but only the last page holds errors. */
    if (error > MAX_ERRNO)
        error = 0;
    event.head.type = mapping_call(number, is_32_bit(&regs));
    if (event.head.type == EVENT_MMAP || event.head.type == EVENT_MREMAP) {
        event.values[0] = result;
        event.values[1] = call.first;
        event.head.flags = error ? EVENT_REFUSED : 0;
        return error && error != ENOMEM ? 0 : emit_stack(&event, &regs);
    }
    event.values[0] = event.head.type == EVENT_BRK ? result : call.first;
    event.values[1] = call.second;
    return error || event.head.type == EVENT_NONE ? 0 : emit_plain(&event);
}

/* Fires only when the kernel looks for a gap, so other system calls pay nothing. */
SEC("raw_tp/vm_unmapped_area")
int on_gap_search(struct bpf_raw_tracepoint_args *context)
{
    struct {
        __u64 flags, length;
    } search = {0};
    __u64 result = context->args[0];
    struct kernel_regs regs;
    struct plain_event event = {0};

    if (!begin_event(&event.head, EVENT_NONE) || !is_target(event.head.pid))
        return 0;
    const void *address = user_regs();
    struct call call = read_call(address, &regs);
    bool failed = result && -result <= MAX_ERRNO;

    bpf_probe_read_kernel(&search, sizeof(search), (void *)context->args[1]);
    event.head.type = mapping_call(syscall_number(address), is_32_bit(&regs));
    event.head.flags = failed ? EVENT_REFUSED : 0;
    /* A search downwards that fails is followed by one upwards. */
    if ((event.head.type != EVENT_MMAP && event.head.type != EVENT_MREMAP) ||
        (failed && search.flags & SEARCH_TOP_DOWN))
        return 0;
    event.values[0] = result;
    event.values[1] = call.first;
    event.values[2] = search.length;
    return emit_stack(&event, &regs);
}

SEC("raw_tp/task_newtask")
int on_new_task(struct bpf_raw_tracepoint_args *context)
{
    struct kernel_regs regs;
    struct plain_event event = {0};

    count_if_perf_record_is_lost();
    if (!(context->args[1] & CLONE_THREAD) || !begin_event(&event.head, EVENT_THREAD) ||
        !is_target(event.head.pid))
        return 0;
    const void *address = user_regs();
    struct call call = read_call(address, &regs);
    struct {
        __u64 start, size;
    } stack = {call.second, 0};

    /* clone is given the top of the new stack, and clone3 a struct with its bottom and size. */
    if (syscall_number(address) == CLONE3)
        bpf_probe_read_user(&stack, sizeof(stack), (void *)(call.first + CLONE_ARGS_STACK_OFFSET));
    __u64 top = untagged(stack.start + stack.size);

    event.values[0] = top - 1;
    note_new_stack(event.head.pid, top);
    return emit_stack(&event, &regs);
}

/* Above a program's first stack pointer lies only its environment, which would be most of each
 * copy. By now it is not yet known whether it will be a target. */
SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
    struct kernel_regs regs;
    struct event head;

    (void)context;
    count_if_perf_record_is_lost();
    if (!begin_event(&head, EVENT_RETURN) ||
        bpf_probe_read_kernel(&regs, sizeof(regs), user_regs()))
        return 0;
    note_new_stack(head.pid, stack_pointer(&regs) + ROOM_FOR_ARGUMENTS);
    if (is_32_bit(&regs))
        note_newborn(head.pid);
    return 0;
}
