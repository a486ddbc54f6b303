/* What tracepoints need to know of the current task: whether it is a target, its registers, and how
 * it ended. */
#include "cpu_hotplug.bpf.h"
#include "shared.h"

#define COPY_PIECE 512
#define NEWBORN_NS 500000000

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 32768);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, __u32);
    __type(value, struct target_state);
} targets SEC(".maps");

/* A new 32-bit program that a watch may want is reported at once, while the daemon makes up its
 * mind: its first mappings come within a millisecond. This holds when each began. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1024);
    __type(key, __u32);
    __type(value, __u64);
} newborns SEC(".maps");

const volatile struct name_prefix wanted_names[NAME_PREFIXES];
const volatile __u32 wanted_name_count;

/* The daemon finds these in `task_copy`: see calibration.c. */
struct task_layout layout;
struct task_copy task_copy;

__hidden bool is_target(__u32 pid)
{
    const struct target_state *state = bpf_map_lookup_elem(&targets, &pid);

    if (!wanted_name_count || (state && state->reports))
        return state && state->reports;
    const __u64 *born_ns = bpf_map_lookup_elem(&newborns, &pid);
    return born_ns && bpf_ktime_get_boot_ns() - *born_ns < NEWBORN_NS;
}

__hidden void note_newborn(__u32 pid)
{
    __u64 name[2] = {0}, now = bpf_ktime_get_boot_ns();

    bpf_get_current_comm(name, sizeof(name));
    for (__u32 i = 0; i < NAME_PREFIXES && i < wanted_name_count; i++) {
        if ((name[0] & wanted_names[i].mask[0]) == wanted_names[i].bytes[0] &&
            (name[1] & wanted_names[i].mask[1]) == wanted_names[i].bytes[1]) {
            bpf_map_update_elem(&newborns, &pid, &now, BPF_ANY);
            return;
        }
    }
}

__hidden struct target_state *current_target(void)
{
    struct event head;

    return begin_event(&head, EVENT_RETURN) ? bpf_map_lookup_elem(&targets, &head.pid) : 0;
}

__hidden const void *user_regs(void)
{
    __u64 kernel_stack = 0;

    bpf_probe_read_kernel(&kernel_stack, sizeof(kernel_stack),
                          (void *)(bpf_get_current_task() + layout.stack_field));
    return (void *)(kernel_stack + layout.regs);
}

static __always_inline bool copy_task_if_wanted(void)
{
    struct event head;

    if (!task_copy.wanted_tid || !begin_event(&head, EVENT_RETURN) ||
        head.tid != task_copy.wanted_tid)
        return false;
    task_copy.wanted_tid = 0;
    /* In pieces, since a read that passes the end of mapped memory fails whole. */
    for (__u64 at = 0; at < sizeof(task_copy.bytes); at += COPY_PIECE)
        bpf_probe_read_kernel(task_copy.bytes + at, COPY_PIECE,
                              (void *)(bpf_get_current_task() + at));
    return true;
}

/* Attached for one system call of our own, whose registers the tracepoint points at. */
SEC("raw_tp/sys_enter")
int calibrate(struct bpf_raw_tracepoint_args *context)
{
    if (copy_task_if_wanted())
        task_copy.regs_address = context->args[0];
    return 0;
}

/* /proc shows how a process ended only until its parent reaps it, which is usually at once. */
SEC("raw_tp/sched_process_exit")
int on_task_exit(struct bpf_raw_tracepoint_args *context)
{
    struct target_state *state = current_target();
    __u32 status = 0;

    copy_task_if_wanted();
    count_if_perf_record_is_lost();
    if (!state || !layout.exit_code ||
        bpf_probe_read_kernel(&status, sizeof(status),
                              (void *)(context->args[0] + layout.exit_code)))
        return 0;
    /* A thread that merely returns leaves 0, and may do so as the others are killed. */
    if (status || !state->wait_status_plus_1)
        state->wait_status_plus_1 = status + 1;
    return 0;
}
