/* The ring buffer, and how an event and a copy of its stack get into it. */
#include "cpu_hotplug.bpf.h"
#include "shared.h"

#define PAGE 4096
/* The daemon also looks on a timer. Waking it for every event would double the cost of one. */
#define WAKE_EVERY_BITS 19

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* It holds the one ring, so that a watch can put in a larger one while it traces malloc. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} ring_holder SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, struct stack_key);
    __type(value, struct stack_top);
} stack_tops SEC(".maps");

/* Zero when memtraced runs in the first pid namespace. */
const volatile __u64 pid_namespace_device;
const volatile __u64 pid_namespace_inode;

/* For a reader that sleeps while the ring is empty, instead of looking on a timer. */
const volatile bool wakes_reader;

__u64 shed_stacks_above;
__u64 lost_events;

static __always_inline void *the_ring(void)
{
    return bpf_map_lookup_elem(&ring_holder, &(__u32){0});
}

static __always_inline void count_loss(bool is_hint)
{
    struct target_state *state = current_target();

    /* First, since the reader looks here when it sees the total change. */
    if (state)
        __sync_fetch_and_add(is_hint ? &state->lost_hints : &state->lost_events, 1);
    __sync_fetch_and_add(&lost_events, 1);
}

__hidden void count_lost_event(void)
{
    count_loss(false);
}

__hidden bool begin_event(struct event *head, enum event_type type)
{
    if (pid_namespace_inode) {
        struct bpf_pidns_info ids;

        if (bpf_get_ns_current_pid_tgid(pid_namespace_device, pid_namespace_inode, &ids,
                                        sizeof(ids)))
            return false;
        head->pid = ids.tgid;
        head->tid = ids.pid;
    } else {
        __u64 ids = bpf_get_current_pid_tgid();

        head->pid = ids >> 32;
        head->tid = (__u32)ids;
    }
    head->time_ns = type == EVENT_RETURN ? 0 : bpf_ktime_get_boot_ns();
    head->type = type;
    head->flags = 0;
    head->lost_before = (__u32)lost_events;
    return true;
}

__hidden int emit_plain(struct plain_event *event)
{
    void *ring = the_ring();

    if (!ring || bpf_ringbuf_output(ring, event, sizeof(*event), BPF_RB_NO_WAKEUP))
        count_lost_event();
    return 0;
}

__hidden void wake_reader(void)
{
    struct plain_event event = {0};
    void *ring = the_ring();

    /* If the ring is full, its reader is awake. */
    if (ring)
        bpf_ringbuf_output(ring, &event, sizeof(event), BPF_RB_FORCE_WAKEUP);
}

__hidden void emit_memory(const struct event *head, __u64 address, __u64 size, bool is_text)
{
    void *ring = the_ring();
    struct memory_event *event =
        ring ? bpf_ringbuf_reserve(ring, sizeof(*event) + PEEK_MAX_SIZE, 0) : 0;

    if (!event) {
        count_lost_event();
        return;
    }
    barrier_var(size);
    if (size > PEEK_MAX_SIZE)
        size = PEEK_MAX_SIZE;
    long read = is_text ? read_heap_text(event->bytes, size, address)
                        : read_heap(event->bytes, size, address) ?: (long)size;
    event->head = *head;
    event->head.type = EVENT_MEMORY;
    event->size = read < 0 ? 0 : read;
    bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

/* A new thread's id is not known yet, so its stack is noted under its process. */
static __always_inline struct stack_key new_stack_key(__u32 pid, __u64 address)
{
    return (struct stack_key){address >> STACK_GRANULE_BITS, 1ULL << 32 | pid};
}

__hidden void note_new_stack(__u32 pid, __u64 top)
{
    struct stack_key key = new_stack_key(pid, top - 1);
    struct stack_top value = {top, false};

    bpf_map_update_elem(&stack_tops, &key, &value, BPF_ANY);
}

static __always_inline __u64 noted_stack_top(__u32 pid, __u64 sp)
{
    struct stack_key key = new_stack_key(pid, sp);
    const struct stack_top *noted = bpf_map_lookup_elem(&stack_tops, &key);

    if (!noted || noted->address <= sp) {
        key.granule++;
        noted = bpf_map_lookup_elem(&stack_tops, &key);
    }
    return noted ? noted->address : 0;
}

/* A page that was never touched cannot be read from here, so a hole does not end the stack.
 * The verifier checks a global function once, and any other on every path that leads to it: with
 * this loop, twenty times the work. */
__noinline __u64 guess_stack_top(__u64 sp)
{
    __u64 top = (sp | (PAGE - 1)) + 1, page = top;

    for (int i = 1; i < STACK_WINDOW / PAGE; i++, page += PAGE) {
        __u8 byte;

        if (!bpf_probe_read_user(&byte, 1, (void *)page))
            top = page + PAGE;
    }
    return top;
}

static __always_inline __u64 find_stack_top(struct event *head, __u64 sp)
{
    struct stack_key key = {sp >> STACK_GRANULE_BITS, head->tid};
    const struct stack_top *known = bpf_map_lookup_elem(&stack_tops, &key);

    if (known && known->address > sp) {
        head->flags |= known->confirmed ? 0 : EVENT_STACK_GUESSED;
        return known->address;
    }
    struct stack_top guess = {noted_stack_top(head->pid, sp) ?: guess_stack_top(sp), false};

    /* If this fails the next event guesses again: slower, never wrong. */
    bpf_map_update_elem(&stack_tops, &key, &guess, BPF_ANY);
    head->flags |= EVENT_STACK_GUESSED;
    return guess.address;
}

/* Global, as guess_stack_top() is. Before Linux 5.12 that allows only numbers as arguments. */
__noinline int try_emit(__u64 start, __u64 regs, __u64 address, __u64 size, __u64 wake)
{
    __u64 room = STACK_MINIMUM, step = STACK_MINIMUM / 2;
    void *ring = the_ring();

    /* A reservation's size must be a constant to the verifier, which follows this loop once for
     * each of 128, 192, 256, 384, 512... */
    while (room < size && room < STACK_WINDOW) {
        room += step;
        if (room == step * 4)
            step *= 2;
        barrier_var(room);
    }
    barrier_var(size);
    if (size > room || !ring)
        return false;
    struct stack_event *event = bpf_ringbuf_reserve(ring, sizeof(*event) + room, 0);
    if (!event)
        return false;

    bpf_probe_read_kernel(event, sizeof(struct plain_event), (void *)start);
    bpf_probe_read_kernel(&event->regs, sizeof(event->regs), (void *)regs);
    event->stack_address = address;
    event->stack_size = size;
    if (room <= PAGE) {
        bpf_probe_read_user(event->stack, size, (void *)address);
    } else {
        /* A read fails whole and leaves zeroes, so go by page. */
        for (__u64 at = 0; at + PAGE <= room && at < size; at += PAGE)
            bpf_probe_read_user(event->stack + at, PAGE, (void *)(address + at));
    }
    bpf_ringbuf_submit(event, wake);
    return true;
}

__hidden int emit_stack(struct plain_event *event, const struct kernel_regs *regs)
{
    struct event *head = &event->head;
    void *ring = the_ring();

    if (!ring)
        return 0;
    __u64 sp = stack_pointer(regs);
    __u64 backlog = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
    /* Where no stack is wanted, a 64-bit process has all else in its registers. */
    bool needs_no_memory = head->flags & EVENT_STACK_SHED && !is_32_bit(regs);
    __u64 top = needs_no_memory ? sp : find_stack_top(head, sp);
    __u64 address = sp, size = top - sp, wake = BPF_RB_NO_WAKEUP;

    if (size > PAGE) {
        address &= ~(__u64)(PAGE - 1);
        size = (top - address + PAGE - 1) & ~(__u64)(PAGE - 1);
        if (size > STACK_WINDOW)
            size = STACK_WINDOW;
    }
    __u64 after = backlog + sizeof(struct stack_event) + size;
    if (backlog >> WAKE_EVERY_BITS != after >> WAKE_EVERY_BITS ||
        (wakes_reader && (!backlog || head->flags & EVENT_FOLLOWS_MEMORY)))
        wake = BPF_RB_FORCE_WAKEUP;
    if (!(head->flags & EVENT_STACK_SHED) && after < shed_stacks_above &&
        try_emit(address_of(event), address_of(regs), address, size, wake))
        return 0;

    head->flags |= EVENT_STACK_SHED;
    address = sp;
    size = top - sp < STACK_MINIMUM ? top - sp : STACK_MINIMUM;
    if (!try_emit(address_of(event), address_of(regs), address, size, wake))
        count_loss(head->type >= EVENT_MMAP && head->type <= EVENT_THREAD);
    return 0;
}
