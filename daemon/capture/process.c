#include "capture/process.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/containers.h"
#include "capture/sample_events.h"
#include "proc/proc.h"

void process_write_record(struct process *process)
{
    JOURNAL_WRITE(process->journal, RECORD_PROCESS, process->record, process->name);
}

struct process *process_new(struct journal *journal, struct unwinder *unwinder, pid_t pid,
                            pid_t parent, uint64_t flags, uint64_t time_ns)
{
    struct process *process = NEW(struct process);

    process->journal = journal;
    process->unwinder = unwinder;
    process->record = (struct process_record){
        .id = ++journal->process_count,
        .pid = (uint64_t)pid,
        .parent_pid = parent > 0 ? (uint64_t)parent : 0,
        .flags = flags,
        .start_time = journal_time(journal, time_ns),
    };
    process->name = must_strdup("");
    process->root = (struct root){-1, -1};
    process_write_record(process);
    return process;
}

void process_end(struct process *process, enum process_ending ending, uint64_t status,
                 uint64_t time_ns)
{
    while (hmlen(process->threads))
        process_end_thread(process, process->threads[0].key);
    process_flush(process, time_ns, true);
    process->record.ending = ending;
    process->record.status = status;
    process->record.end_time = journal_time(process->journal, time_ns);
    process_write_record(process);
}

static void drop_state(struct known_thread *thread)
{
    if (thread->state)
        arrfree(thread->state->memory);
    free(thread->state);
    thread->state = NULL;
}

void process_drop_caches(struct process *process)
{
    map_for_each (thread, process->threads)
        drop_state(thread);
    code_map_drop_cache(&process->code);
}

void process_free(struct process *process)
{
    process_drop_caches(process);
    hmfree(process->threads);
    heap_free(process->heap);
    samples_free(process->samples);
    address_space_free(process->space);
    if (process->runtime)
        close(process->java_source.memory_fd);
    runtime_free(process->runtime);
    java_code_clear(&process->java);
    arrfree(process->plans);
    copied_libraries_clear(&process->copied_libraries);
    code_map_clear(&process->code);
    root_close(&process->root);
    module_set_clear(&process->modules);
    free(process->name);
    free(process);
}

static bool resolve_copied_libraries(struct process *process)
{
    struct copied_library_source source = {process->registry, &process->modules, process->abi,
                                           (pid_t)process->record.pid, process->root.folder};

    /* The root follows the mappings of the first scan. */
    return process->registry && source.root_fd >= 0 &&
           copied_libraries_resolve(&process->copied_libraries, &source, &process->code);
}

static void note_copied_allocators(struct process *process)
{
    struct note_record note = {process->record.id, true};

    while (process->heap && arrlen(process->copied_libraries.allocator_paths)) {
        char *path = arrpop(process->copied_libraries.allocator_paths);
        char *text = must_format("the allocator in %s is not counted: that library was copied into "
                                 "anonymous memory, as in 16 KiB compatibility mode, where it "
                                 "cannot be probed; link it with -z max-page-size=16384",
                                 path);

        JOURNAL_WRITE(process->journal, RECORD_NOTE, note, text);
        free(text);
        free(path);
    }
}

void process_flush(struct process *process, uint64_t time_ns, bool is_last)
{
    resolve_copied_libraries(process);
    note_copied_allocators(process);
    if (process->heap)
        heap_flush(process->heap);
    if (process->samples)
        accounts_flush(samples_accounts(process->samples));
    address_space_flush(process->space, time_ns, is_last);
    if (!process->runtime)
        return;
    /* The JIT reuses addresses, so even known code may have become another method. */
    process_refresh_java(process);
    if (process->has_new_java_code &&
        code_map_release_replaced_images(&process->code, &process->modules))
        module_registry_free_jit_images(process->java_source.modules);
    process->has_new_java_code = false;
    runtime_flush(process->runtime, process->java_source.memory_fd, time_ns);
}

static void set_bits(struct process *process, uint64_t bits)
{
    if (process->record.bits)
        return;
    process->record.bits = bits;
    process_write_record(process);
}

void process_take_sample(struct process *process, struct space_sample *sample, uint64_t time_ns)
{
    if (journal_time(process->journal, sample->began_ns) < process->record.start_time)
        return;
    set_bits(process, sample->snapshot->bits);
    address_space_sample(process->space, *sample, time_ns);
    sample->snapshot = NULL;
    process->wants_sample = false;
}

void process_rename(struct process *process, const char *name)
{
    free(process->name);
    process->name = must_strdup(name);
    process_write_record(process);
}

/* Code that no ELF file backs is a JIT's, or a library that its loader has copied. */
static bool map_anonymous_code(struct process *process, struct code_range range)
{
    if (copied_libraries_examine(&process->copied_libraries, (pid_t)process->record.pid,
                                 &process->code, range.start, range.end))
        return false;
    bool is_new = code_map_add(&process->code, range);

    return resolve_copied_libraries(process) || is_new;
}

bool process_map_code(struct process *process, uint64_t start, uint64_t end, uint64_t offset,
                      const struct module *module)
{
    struct code_range range = {.start = start, .end = end};

    if (!module)
        return map_anonymous_code(process, range);
    module_set_keep(&process->modules, module_hold(module));
    process->has_sampler |= is_sampler_library(module->path);
    if (module->arch != ARCH_UNKNOWN &&
        code_map_choose_bias(&process->code, module, start, end - start, offset, &range.bias))
        range.module = module;
    if (range.module)
        set_bits(process, abi_of(module->arch)->word_size * 8ULL);
    if (range.module && !process->registry) {
        process->registry = module->registry;
        process->abi = abi_of(module->arch);
    }
    return code_map_add(&process->code, range);
}

void process_add_plan(struct process *process, const struct probe_plan *plan, bool probed)
{
    array_for_each (live, process->plans) {
        if (live->plan == plan) {
            live->probed |= probed;
            return;
        }
    }
    module_set_keep(&process->modules, module_hold(plan->module));
    arrput(process->plans, ((struct live_plan){.plan = plan, .probed = probed}));
}

bool process_is_in_allocator(struct process *process, const struct backtrace *backtrace)
{
    for (uint32_t i = 0; i < backtrace->depth; i++) {
        const struct frame *frame =
            stack_table_frame(process->journal->stacks, backtrace->frames[i]);

        array_for_each (live, process->plans) {
            if (live->plan->module == frame->module &&
                probe_plan_is_allocator_code(live->plan, frame->address))
                return true;
        }
    }
    return false;
}

void process_open_runtime(struct process *process, struct module_registry *modules,
                          const struct probe_plan *plan, uint64_t bias)
{
    pid_t pid = (pid_t)process->record.pid;

    if (!process->runtime) {
        pid_t tid = proc_live_thread(pid) ?: pid;

        process->runtime =
            runtime_new(process->journal, (uint32_t)process->record.id, process->space);
        process->java_source = (struct java_source){modules,
                                                    &process->modules,
                                                    abi_of(plan->module->arch),
                                                    proc_open(tid, "mem", O_RDONLY),
                                                    -1,
                                                    tid};
    }
    if (plan->has_graphics)
        runtime_has_graphics(process->runtime);
    if (plan->dex_descriptor)
        process->java.lists[JAVA_DEX_LIST].descriptor = plan->dex_descriptor + bias;
    if (plan->jit_descriptor)
        process->java.lists[JAVA_JIT_LIST].descriptor = plan->jit_descriptor + bias;
    process_refresh_java(process);
}

bool process_refresh_java(struct process *process)
{
    process->java_source.root_fd = process->root.folder;
    bool has_new_java_code =
        process->runtime &&
        java_code_refresh(&process->java, &process->java_source, &process->code);

    process->has_new_java_code |= has_new_java_code;
    return resolve_copied_libraries(process) || has_new_java_code;
}

void process_open_heap(struct process *process, enum arch arch, uint64_t time_ns)
{
    if (process->heap)
        return;
    process->tracing =
        (struct tracing_record){process->record.id, journal_time(process->journal, time_ns), 0};
    if (process->watched) {
        JOURNAL_WRITE(process->journal, RECORD_TRACING, process->tracing, NULL);
        process->code.is_seldom_unwound = false;
        code_map_drop_cache(&process->code);
    }
    process->record.flags |= PROCESS_HEAP_PROBED;
    process_write_record(process);
    process->heap = heap_new(process->journal, (uint32_t)process->record.id, arch,
                             process->record.flags & PROCESS_FROM_START);
}

void process_close_heap(struct process *process, uint64_t time_ns)
{
    array_for_each (live, process->plans) {
        if (live->plan->allocator)
            live->probed = live->used = false;
    }
    if (!process->heap)
        return;
    map_for_each (thread, process->threads) {
        if (thread->state)
            heap_forget_calls(process->heap, &thread->state->heap);
    }
    heap_flush(process->heap);
    heap_free(process->heap);
    process->heap = NULL;
    process->tracing.until = journal_time(process->journal, time_ns) ?: 1;
    JOURNAL_WRITE(process->journal, RECORD_TRACING, process->tracing, NULL);
}

/* Every allocator that a process has is probed. The ones to report are those that it calls. */
static void mark_used(struct process *process, struct live_plan *live)
{
    struct allocator_record record = {process->record.id,
                                      journal_module(process->journal, live->plan->module)};

    live->used = true;
    process_open_heap(process, live->plan->module->arch, 0);
    JOURNAL_WRITE(process->journal, RECORD_ALLOCATOR, record, live->plan->allocator);
}

const struct probed_call *process_find_call(struct process *process, uint64_t pc,
                                            const struct probe_plan **plan)
{
    const struct code_range *range = code_map_find(&process->code, pc);

    array_for_each (live, process->plans) {
        const struct probed_call *call =
            range && live->probed && live->plan->module == range->module
                ? probe_plan_find(live->plan, pc - range->bias)
                : NULL;

        if (!call)
            continue;
        if (!live->used && live->plan->allocator)
            mark_used(process, live);
        *plan = live->plan;
        return call;
    }
    return NULL;
}

static struct known_thread *known_thread(struct process *process, pid_t tid)
{
    if (hmgeti(process->threads, tid) < 0)
        hmputs(process->threads, (struct known_thread){.key = tid});
    return hmgetp(process->threads, tid);
}

struct thread *process_thread(struct process *process, pid_t tid)
{
    struct known_thread *thread = known_thread(process, tid);

    if (!thread->state) {
        thread->state = NEW(struct thread);
        thread->state->heap.tid = (uint32_t)tid;
        thread->state->heap.name = thread->name;
    }
    return thread->state;
}

uint32_t process_thread_name(struct process *process, pid_t tid)
{
    const struct known_thread *thread = hmgetp_null(process->threads, tid);

    return thread ? thread->name : 0;
}

void process_name_thread(struct process *process, pid_t tid, uint32_t name)
{
    struct known_thread *thread = known_thread(process, tid);

    thread->name = name;
    if (thread->state)
        thread->state->heap.name = name;
}

void process_end_thread(struct process *process, pid_t tid)
{
    struct known_thread *thread = hmgetp_null(process->threads, tid);

    if (!thread)
        return;
    if (process->heap && thread->state)
        heap_thread_ends(process->heap, &thread->state->heap);
    if (process->runtime)
        runtime_forget_thread(process->runtime, (uint32_t)tid);
    drop_state(thread);
    (void)hmdel(process->threads, tid);
}
