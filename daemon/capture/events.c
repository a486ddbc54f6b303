#include "capture/events.h"

#include "base/containers.h"
#include "capture/mapping_events.h"
#include "capture/registers.h"
#include "capture/sample_events.h"

/* Leaves room for a first frame that is a little higher in another call chain. */
#define STACK_TOP_SLACK 16
/* glibc's unwind table for clone ends before the system call, since the child has no caller. */
#define BEFORE_CLONE_CALL 3

struct event_handler {
    struct programs *programs;
    struct processes *processes;
    /* Those of the last event, which are nearly always those of the next. */
    uint64_t time_ns;
    uint32_t tid;
    struct process *process;
    struct thread *thread;
    struct backtrace backtrace;
};

struct event_handler *event_handler_new(struct capture *capture, struct processes *processes)
{
    struct event_handler *handler = NEW(struct event_handler);

    handler->programs = capture->programs;

    handler->processes = processes;

    return handler;
}

void event_handler_free(struct event_handler *handler)
{

    free(handler);
}

void event_handler_forget(struct event_handler *handler)
{
    handler->tid = 0;
}

static void begin_job(const struct event_handler *handler, const struct stack_event *event,
                      struct unwind_job *job)
{
    registers_from_kernel(&job->registers, &event->regs);
    job->stack = (struct stack_copy){event->stack_address, event->stack_size, event->stack, false};
    job->hidden_returns = handler->thread->heap.returns;
    job->hidden_count = handler->thread->heap.open_count;
    job->first_return = (struct return_point){0};
    job->met_unknown_code = false;
    job->max_depth = event->head.flags & EVENT_STACK_SHED ? 1 : MAX_FRAMES;
}

/* Unwinds, and teaches BPF where the stack ends, so that it copies no more than is needed. */
static uint32_t take_stack(struct event_handler *handler, const struct stack_event *event,
                           struct unwind_job *job)
{
    const uint64_t *sp = &job->registers.value[abi_of(job->registers.arch)->sp];
    uint64_t first_sp = *sp, copied_to = event->stack_address + event->stack_size;
    uint64_t first_pc = job->registers.pc;
    bool guessed = event->head.flags & EVENT_STACK_GUESSED;

    unwind(handler->process->unwinder, &handler->process->code, job, &handler->backtrace);
    if (job->met_unknown_code && process_refresh_java(handler->process)) {
        registers_from_kernel(&job->registers, &event->regs);
        job->registers.pc = first_pc;
        job->stack.overrun = false;
        unwind(handler->process->unwinder, &handler->process->code, job, &handler->backtrace);
    }
    if (event->head.flags & EVENT_STACK_SHED || !handler->backtrace.depth)
        return STACK_UNKNOWN;
    if (guessed && handler->backtrace.complete && *sp > first_sp && *sp <= copied_to)
        programs_set_stack_top(handler->programs, event->head.tid, first_sp,
                               *sp + STACK_TOP_SLACK <= copied_to ? *sp + STACK_TOP_SLACK : *sp);
    else if (!guessed && job->stack.overrun && event->stack_size < STACK_WINDOW)
        programs_set_stack_top(handler->programs, event->head.tid, first_sp, 0);
    return stack_table_add(handler->process->journal->stacks, &handler->backtrace,
                           &handler->thread->hint);
}

/* Returns false if the stack could not be read where the arguments are. */
static bool read_call(const struct probed_call *probed, struct unwind_job *job,
                      uint64_t arguments[MAX_ARGUMENTS])
{
    const char *letters = probed->is_exit   ? "v"
                          : probed->runtime ? probed->runtime->arguments
                                            : probed->function->arguments;
    const struct abi *abi = abi_of(job->registers.arch);
    uint64_t caller_sp = job->registers.value[abi->sp] + probed->site.frame_size;
    bool read = true;

    job->first_return.sp = caller_sp;
    if (abi->lr != NO_REGISTER)
        job->first_return.address = job->registers.value[abi->lr];
    else
        stack_copy_read(&job->stack, caller_sp - abi->word_size, abi->word_size,
                        &job->first_return.address);
    for (size_t i = 0; letters[i]; i++) {
        if (probed->site.arguments[i] != NO_REGISTER)
            arguments[i] = job->registers.value[probed->site.arguments[i]];
        else
            read &= job->first_return.address &&
                    stack_copy_read(&job->stack, caller_sp + i * abi->word_size, abi->word_size,
                                    &arguments[i]);
    }
    return read;
}

static void on_runtime_call(struct event_handler *handler, const struct stack_event *event,
                            struct unwind_job *job, const struct probed_call *probed,
                            const struct probe_plan *plan)
{
    struct thread *thread = handler->thread;
    struct runtime_call call = {
        .function = probed->runtime,
        .role = probed->runtime->role,
        .has_result = probed->runtime->has_result,
        .value = event->values[0],
        .is_exit = probed->is_exit,
        .memory = thread->memory,
        .memory_size = arrlenu(thread->memory),
        .abi = abi_of(job->registers.arch),
        .heap_layout = plan->heap_layout,
        .backtrace = &handler->backtrace,
        .tid = event->head.tid,
        .thread = thread->heap.name,
        .time_ns = event->head.time_ns,
    };

    array_clear(thread->memory);
    if (probed->site.only_if_equal && !job->registers.found_equal)
        return;
    /* Such a site is inside an inlined copy, where BPF has already read all that is needed. */
    if (probed->runtime->peek != PEEK_INDIRECT_BYTES && !read_call(probed, job, call.arguments)) {
        handler->process->journal->lost_events++;
        return;
    }
    if (probed->is_exit) {
        job->first_return = (struct return_point){0};
        /* At a `ret` all is as at the entry, and only there is every compiler's unwind table right.
         */
        job->registers.pc -= probed->site.only_if_equal ? 0 : probed->site.address - probed->entry;
    }
    if (probed->runtime->has_stack && probed->is_exit == is_seen_only_at_exit(probed->runtime))
        call.stack = take_stack(handler, event, job);
    if (runtime_handle(handler->process->runtime, &call))
        processes_throttle(handler->processes, handler->process);
}

static void on_memory(struct thread *thread, const struct memory_event *event)
{
    array_clear(thread->memory);
    array_append(thread->memory, event->bytes, event->size);
}

static void on_call(struct event_handler *handler, const struct stack_event *event)
{
    const struct probe_plan *plan;
    struct unwind_job job;

    begin_job(handler, event, &job);
    const struct probed_call *probed = process_find_call(handler->process, job.registers.pc, &plan);
    if (probed && probed->runtime)
        on_runtime_call(handler, event, &job, probed, plan);
    if (!probed || probed->runtime)
        return;
    struct heap_call call = {
        .function = probed->function,
        .backtrace = &handler->backtrace,
        .time_ns = event->head.time_ns,
        .chunk_format = plan->chunk_format,
        .words_below =
            event->head.flags & EVENT_HAS_HEADER ? (const uint64_t *)event->values : NULL,
    };
    if (!read_call(probed, &job, call.arguments)) {
        handler->process->journal->lost_events++;
        return;
    }
    if (probed->is_exit) {
        heap_return(handler->process->heap, &handler->thread->heap, job.first_return.sp,
                    call.arguments[0], 0, event->head.time_ns);
        return;
    }
    call.stack = take_stack(handler, event, &job);
    call.returns_to.sp = job.first_return.sp;
    call.returns_to.address = handler->backtrace.depth ? handler->backtrace.returns[0].address : 0;
    heap_enter(handler->process->heap, &handler->thread->heap, &call);
}

static void on_mapping(struct event_handler *handler, const struct stack_event *event)
{
    struct mapping_call call = {.thread = handler->thread->heap.name};
    struct unwind_job job;

    begin_job(handler, event, &job);
    struct registers registers = job.registers;
    if (event->head.type == EVENT_THREAD && registers.arch != ARCH_ARM)
        job.registers.pc -= BEFORE_CLONE_CALL;
    call.stack = take_stack(handler, event, &job);
    call.by_allocator = process_is_in_allocator(handler->process, &handler->backtrace) ||
                        (call.stack == STACK_UNKNOWN && handler->thread->heap.open_count);
    mapping_event_with_stack(handler->process, event, &registers, call);
}

static void on_plain(struct event_handler *handler, const struct plain_event *event)
{
    if (event->head.type == EVENT_SAMPLE)
        sample_event(handler->process, handler->thread, event->values, STACK_UNKNOWN,
                     handler->time_ns);
    else if (event->head.type != EVENT_RETURN)
        mapping_event_plain(handler->process, event);
    else if (handler->process->heap)
        heap_return(handler->process->heap, &handler->thread->heap, event->values[0],
                    event->values[1], event->values[2], handler->time_ns);
}

static void on_sampled(struct event_handler *handler, const struct stack_event *event)
{
    struct unwind_job job;

    begin_job(handler, event, &job);
    sample_event(handler->process, handler->thread, event->values, take_stack(handler, event, &job),
                 handler->time_ns);
}

static void on_fault(struct event_handler *handler, const struct stack_event *event)
{
    struct unwind_job job;

    begin_job(handler, event, &job);
    take_stack(handler, event, &job);
    heap_fault(handler->process->heap, &handler->thread->heap, &handler->backtrace);
}

static void forget_open_calls(struct event_handler *handler)
{
    if (handler->process->heap)
        heap_forget_calls(handler->process->heap, &handler->thread->heap);
    if (handler->process->runtime)
        runtime_forget_thread(handler->process->runtime, handler->tid);
}

void event_handle(struct event_handler *handler, const struct event *event)
{
    handler->time_ns = event->time_ns ?: handler->time_ns;
    if (event->tid != handler->tid) {
        handler->process = processes_find(handler->processes, (pid_t)event->pid);
        handler->tid = handler->process ? event->tid : 0;
        if (!handler->process)
            return;
        handler->thread = process_thread(handler->process, (pid_t)event->tid);
    }
    if (event->lost_before != handler->thread->lost_before) {
        handler->thread->lost_before = event->lost_before;
        processes_count_losses(handler->processes, handler->process);
        /* In a watch the events that are missing may be another process's. */
        if (handler->process->journal->lost_events)
            forget_open_calls(handler);
    }

    if (event->type == EVENT_CALL)
        on_call(handler, (const struct stack_event *)event);
    else if (event->type == EVENT_SAMPLED)
        on_sampled(handler, (const struct stack_event *)event);
    else if (event->type == EVENT_MEMORY)
        on_memory(handler->thread, (const struct memory_event *)event);
    else if (event->type >= EVENT_RETURN)
        on_plain(handler, (const struct plain_event *)event);
    else if (event->type != EVENT_FAULT)
        on_mapping(handler, (const struct stack_event *)event);
    else if (handler->process->heap)
        on_fault(handler, (const struct stack_event *)event);
    processes_note_event(handler->processes, handler->process, event, handler->time_ns);
}
