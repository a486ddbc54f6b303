/* Tells the daemon which CPUs need a new perf event, and counts what is missed until then. */
#include "cpu_hotplug.bpf.h"
#include "cpu_hotplug.h"

struct cpu_hotplug cpus[MAX_CPUS];

__hidden void count_if_perf_record_is_lost(void)
{
    __u32 cpu = bpf_get_smp_processor_id();
    struct event head;

    if (cpu < MAX_CPUS && cpus[cpu].generation != cpus[cpu].opened_generation &&
        begin_event(&head, EVENT_RETURN) && is_target(head.pid))
        count_lost_event();
}

SEC("raw_tp/cpuhp_exit")
int on_hotplug_step(struct bpf_raw_tracepoint_args *context)
{
    __u64 cpu = (__u32)context->args[0];

    barrier_var(cpu);
    if (cpu >= MAX_CPUS)
        return 0;
    __sync_fetch_and_add(&cpus[cpu].generation, 1);
    /* The last step runs on another CPU. A wake-up from the one that stops might never be sent. */
    if (cpu != bpf_get_smp_processor_id())
        wake_reader();
    return 0;
}
