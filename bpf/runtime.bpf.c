/* Uprobes on ART and on the bitmap libraries. What each reads is in the `sites` map, because they
 * sit past a function's prologue, where its arguments have moved. */
#include "shared.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16384);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, struct site_key);
    __type(value, struct site);
} sites SEC(".maps");

static __always_inline __u64 read_word(const struct kernel_regs *regs, __u64 address)
{
    __u64 word = 0;

    read_heap(&word, is_32_bit(regs) ? 4 : 8, address);
    return word;
}

static __always_inline __u64 read_argument(const struct kernel_regs *regs, __s32 place)
{
    __u64 value = 0;

    if (place >= 0)
        return read_word(regs, stack_pointer(regs) + place);
    /* The verifier allows no variable offset into a context. */
    bpf_probe_read_kernel(&value, sizeof(value),
                          (void *)(address_of(regs) + ~place * sizeof(value)));
    return value;
}

static __always_inline void peek(struct plain_event *event, const struct kernel_regs *regs,
                                 const struct site *site)
{
    __u64 address = read_argument(regs, site->pointer) + site->offset, size = site->size;
    __u64 word = is_32_bit(regs) ? 4 : 8;

    if (site->peek == PEEK_POINTERS)
        size = read_argument(regs, site->count) * word;
    else if (site->peek == PEEK_GNU_STRING || site->peek == PEEK_INDIRECT_BYTES)
        address = read_word(regs, address);
    else if (site->peek == PEEK_LIBCXX_STRING)
        address = read_word(regs, address) & 1 ? read_word(regs, address + 2 * word) : address + 1;
    if (site->size_offset)
        read_heap(&event->values[0], sizeof(__u32),
                  read_argument(regs, site->count) + site->size_offset);
    else
        event->values[0] = address;
    emit_memory(&event->head, address, size, site->peek >= PEEK_TEXT);
}

static __always_inline int report_site(const struct kernel_regs *regs)
{
    struct plain_event event = {0};

    if (!begin_event(&event.head, EVENT_CALL)) {
        count_lost_event();
        return 0;
    }
    struct site_key key = {program_counter(regs), event.head.pid};
    const struct site *site = bpf_map_lookup_elem(&sites, &key);
    if (!site)
        return 0;
    if (site->peek)
        peek(&event, regs, site);
    event.head.flags =
        (site->is_brief ? EVENT_STACK_SHED : 0) | (site->peek ? EVENT_FOLLOWS_MEMORY : 0);
    return emit_stack(&event, regs);
}

SEC("uprobe")
int on_runtime_site(struct kernel_regs *regs)
{
    return report_site(regs);
}

/* A hardware breakpoint, for 32-bit ARM. Its context only seems to hold the registers. */
SEC("perf_event")
int on_breakpoint(void *context)
{
    struct kernel_regs regs;

    (void)context;
    bpf_probe_read_kernel(&regs, sizeof(regs), user_regs());
    return report_site(&regs);
}
