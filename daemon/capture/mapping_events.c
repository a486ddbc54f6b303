#include "capture/mapping_events.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/containers.h"

static uint64_t whole_pages(uint64_t size)
{
    uint64_t page = (uint64_t)getpagesize();

    return size > UINT64_MAX - page ? size : roundup(size, page);
}

void mapping_event_plain(struct process *process, const struct plain_event *event)
{
    const struct event *head = &event->head;

    if (head->type == EVENT_BRK)
        address_space_set_heap_end(process->space, whole_pages(event->values[0]), head->time_ns);
    else
        address_space_unmap(process->space, event->values[0],
                            event->values[0] + whole_pages(event->values[1]), head->tid,
                            head->time_ns);
}

/* Returns the size that was asked for. */
static uint64_t read_mmap(const uint64_t arguments[], struct mapping_call *call)
{
    uint64_t flags = arguments[3];

    call->range.protection = arguments[2] & (PROT_READ | PROT_WRITE | PROT_EXEC);
    call->range.region = flags & MAP_STACK ? REGION_THREAD_STACKS : REGION_OTHER;
    call->range.is_shared = flags & MAP_SHARED;
    call->replaces = flags & MAP_FIXED;
    call->is_optional = flags & (MAP_HUGETLB | MAP_FIXED_NOREPLACE);
    return whole_pages(arguments[1]);
}

/* Returns the size that was asked for, or 0 if failing was an answer the caller allowed for. */
static uint64_t read_mremap(struct process *process, const struct stack_event *event,
                            const uint64_t arguments[], struct mapping_call *call)
{
    uint64_t flags = arguments[3], old = event->values[1];
    bool is_refused = event->head.flags & EVENT_REFUSED, is_hint = event->values[2];

    call->range.protection = PROT_READ | PROT_WRITE;
    call->replaces = flags & MREMAP_FIXED;
    if (!is_refused && !is_hint && !(flags & MREMAP_DONTUNMAP))
        address_space_unmap(process->space, old, old + whole_pages(arguments[1]), call->tid,
                            call->range.time_ns);
    return is_refused && !(flags & MREMAP_MAYMOVE) ? 0 : whole_pages(arguments[2]);
}

static bool is_bionic_libc(const struct process *process, const struct module *module)
{
    if (!module || !module->is_library)
        return false;
    array_for_each (live, process->plans) {
        if (live->plan->module == module)
            return live->plan->is_bionic;
    }
    return false;
}

/* A new thread of bionic's maps its own signal stack and shadow call stack before it calls the
 * program, so every frame is libc's. */
static bool is_thread_setup(const struct process *process, const struct mapping_call *call)
{
    struct stack_table *stacks = process->journal->stacks;

    if (call->by_allocator || call->stack == STACK_UNKNOWN || call->tid == process->record.pid)
        return false;
    for (uint32_t stack = call->stack; stack != STACK_UNKNOWN;) {
        const struct stack_node *node = stack_table_node(stacks, stack);

        if (node->frame == FRAME_CUT)
            return false;
        const struct module *module = stack_table_frame(stacks, node->frame)->module;
        /* On i386 a system call is made from the vDSO. */
        bool is_vdso = stack == call->stack && module && *module->path == '[';

        if (!is_vdso && !is_bionic_libc(process, module))
            return false;
        stack = node->caller;
    }
    return true;
}

void mapping_event_with_stack(struct process *process, const struct stack_event *event,
                              const struct registers *registers, struct mapping_call call)
{
    const struct abi *abi = abi_of(registers->arch);
    uint64_t arguments[SYSCALL_ARGUMENTS], searched = event->values[2];

    call.tid = event->head.tid;
    call.range = (struct range){.start = event->values[0], .time_ns = event->head.time_ns};
    if (event->head.type == EVENT_THREAD) {
        address_space_start_thread(process->space, &call);
        return;
    }
    if (is_thread_setup(process, &call))
        call.thread_sp = registers->value[abi->sp];
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        arguments[i] = registers->value[abi->syscall_arguments[i]] & abi->word_mask;
    uint64_t size = event->head.type == EVENT_MMAP ? read_mmap(arguments, &call)
                                                   : read_mremap(process, event, arguments, &call);

    /* A search may be padded for huge pages. If that fails the kernel tries without, and if it
     * succeeds the next snapshot trims the excess. */
    if (!(event->head.flags & EVENT_REFUSED)) {
        call.range.end = call.range.start + (searched ?: size);
        address_space_map(process->space, &call);
    } else if (size && (!searched || searched == size)) {
        call.range.start = 0;
        call.range.end = size;
        address_space_refuse(process->space, &call);
    }
}
