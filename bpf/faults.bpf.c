/* A thread that aborts or crashes. Its stack tells whether the allocator was at work. */
#include "shared.h"

enum {
    SIGILL = 4,
    SIGTRAP = 5,
    SIGABRT = 6,
    SIGBUS = 7,
    SIGSEGV = 11
};

SEC("raw_tp/signal_generate")
int on_signal(struct bpf_raw_tracepoint_args *context)
{
    struct plain_event event = {.values = {(__u32)context->args[0]}};
    __u64 signal = event.values[0], receiver = context->args[2];
    struct kernel_regs regs;

    if (signal != SIGABRT && signal != SIGSEGV && signal != SIGBUS && signal != SIGILL &&
        signal != SIGTRAP)
        return 0;
    /* A signal from outside may land in free() by chance, and proves nothing. */
    if (receiver != bpf_get_current_task())
        return 0;
    if (!begin_event(&event.head, EVENT_FAULT) || !is_target(event.head.pid))
        return 0;
    bpf_probe_read_kernel(&regs, sizeof(regs), user_regs());
    return emit_stack(&event, &regs);
}
