/* Uprobes on the entries and exits of functions. They only report: the daemon knows which function
 * an address is, reads the arguments from the registers and pairs each return with its call. */
#include "shared.h"

#define SCUDO_HEADER_TAG (2ULL << 56)

/* Where each thread's posix_memalign will store its result. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, __u32);
    __type(value, __u64);
} result_slots SEC(".maps");

/* Set once a target uses Scudo. */
bool read_chunk_headers;

static __always_inline bool begin(struct event *head, enum event_type type)
{
    if (begin_event(head, type))
        return true;
    count_lost_event();
    return false;
}

/* Linux 6.12 refuses every tagged pointer in bpf_probe_read_user(). The helper for strings takes
 * them, so this reads each byte as a string of one character. It is global, so that the verifier
 * checks it once. */
__noinline __s64 read_tagged_word(__u64 pointer)
{
    __s64 word = 0;

    for (int i = 0; i < 4; i++) {
        __u8 text[2] = {0};
        long length = bpf_probe_read_user_str(text, sizeof(text), (void *)(pointer + i));

        if (length < 0)
            return length;
        word |= (__s64)text[0] << 8 * i;
    }
    return word;
}

/* The word before a block may be at the start of a mapping, and then only that one is read. */
static __always_inline bool read_words_below(__u64 *words, __u64 pointer)
{
    return !bpf_probe_read_user(words, 16, (void *)(pointer - 16)) ||
           !bpf_probe_read_user(&words[1], 8, (void *)(pointer - 8));
}

/* Under MTE a chunk header does not have its block's tag. Scudo gives it tag 0 before a small
 * block, and a fixed tag before one that has its own mapping. */
static __always_inline bool read_chunk_header(__u64 *words, __u64 untagged_block)
{
    return read_words_below(words, untagged_block) ||
           (!KERNEL_IS_X86 && !read_heap(words, 16, (untagged_block - 16) | SCUDO_HEADER_TAG));
}

/* An allocator is about to overwrite or unmap its chunk header, so it is read now. */
static __always_inline int report_call(struct kernel_regs *regs, __u64 released)
{
    struct plain_event event = {0};

    if (!begin(&event.head, EVENT_CALL))
        return 0;
    if (released && read_chunk_headers && read_chunk_header(event.values, released))
        event.head.flags |= EVENT_HAS_HEADER;
    return emit_stack(&event, regs);
}

static __always_inline int report_return(struct kernel_regs *regs, __u64 caller_sp, bool stores)
{
    struct plain_event event = {.values = {caller_sp, result_register(regs)}};

    if (!begin(&event.head, EVENT_RETURN))
        return 0;
    const __u64 *slot = stores ? bpf_map_lookup_elem(&result_slots, &event.head.tid) : NULL;
    if (slot)
        read_heap(&event.values[2], is_32_bit(regs) ? 4 : 8, *slot);
    return emit_plain(&event);
}

SEC("uprobe")
int on_call(struct kernel_regs *regs)
{
    return report_call(regs, 0);
}

SEC("uprobe")
int on_release(struct kernel_regs *regs)
{
    __u64 pointer = untagged(first_argument(regs));

    return pointer ? report_call(regs, pointer) : 0;
}

/* For a `free` that only shifts its argument along and jumps to a C++ method. */
SEC("uprobe")
int on_shifted_release(struct kernel_regs *regs)
{
    __u64 pointer = untagged(second_register(regs));

    return pointer ? report_call(regs, pointer) : 0;
}

SEC("uprobe")
int on_storing_call(struct kernel_regs *regs)
{
    __u64 slot = first_argument(regs);
    struct event head;

    if (begin_event(&head, EVENT_CALL) &&
        bpf_map_update_elem(&result_slots, &head.tid, &slot, BPF_ANY))
        count_lost_event();
    return report_call(regs, 0);
}

SEC("uprobe")
int on_return(struct kernel_regs *regs)
{
    return report_return(regs, regs->sp, false);
}

SEC("uprobe")
int on_storing_return(struct kernel_regs *regs)
{
    return report_return(regs, regs->sp, true);
}

/* An ordinary probe on a `ret`, for functions that must not get a return probe. */
SEC("uprobe")
int on_ret_instruction(struct kernel_regs *regs)
{
    return report_return(regs, regs->sp + return_address_size(regs), true);
}

/* Only keeps a breakpoint in place: see attachment_anchor(). */
SEC("uprobe")
int on_anchor(struct kernel_regs *regs)
{
    (void)regs;
    return 0;
}
