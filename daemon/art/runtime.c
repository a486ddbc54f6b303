#include "art/runtime.h"

#include "art/bitmaps.h"
#include "art/java_heap.h"
#include "art/out_of_memory.h"
#include "art/references.h"

/* An array's header, and the rounding of its size. */
#define MOST_ARRAY_OVERHEAD 32

/* What a thread is in the middle of. No probed function calls itself. */
struct runtime_thread {
    struct open_call_of_role {
        bool is_open;
        uint32_t stack;
        uint64_t size;
        struct return_point returns_to;
        struct bitmap_shape shape;
    } open[ROLE_COUNT];
    struct last_oom oom;
};

struct runtime {
    struct journal *journal;
    struct address_space *space;
    struct runtime_record record;
    struct runtime_record written;
    bool has_graphics;
    bool has_shed_stacks;
    struct throttle throttle;
    struct reference_table global, weak;
    struct java_heap heap;
    struct bitmaps bitmaps;
    struct {
        uint64_t key; /* the DexFile */
        uint64_t value;
    } *dex_ids;
    struct {
        uint32_t key;
        struct runtime_thread *value;
    } *threads;
};

struct runtime *runtime_new(struct journal *journal, uint32_t process, struct address_space *space)
{
    struct runtime *runtime = NEW(struct runtime);

    runtime->journal = journal;
    runtime->space = space;
    runtime->record.process = process;
    reference_table_init(&runtime->global, journal, process, KIND_JNI_GLOBAL);
    reference_table_init(&runtime->weak, journal, process, KIND_JNI_WEAK);
    java_heap_init(&runtime->heap, journal, process);
    bitmaps_init(&runtime->bitmaps, journal, process);
    return runtime;
}

void runtime_free(struct runtime *runtime)
{
    if (!runtime)
        return;
    reference_table_clear(&runtime->global);
    reference_table_clear(&runtime->weak);
    java_heap_clear(&runtime->heap);
    bitmaps_clear(&runtime->bitmaps);
    map_for_each (thread, runtime->threads)
        free(thread->value);
    hmfree(runtime->threads);
    hmfree(runtime->dex_ids);
    free(runtime);
}

void runtime_measure(struct runtime *runtime, unsigned measures, bool is_late)
{
    runtime->record.late |= is_late ? measures & ~runtime->record.measured : 0;
    runtime->record.measured |= measures;
}

void runtime_stop_measuring(struct runtime *runtime, unsigned measures)
{
    runtime->record.measured &= ~(uint64_t)measures;
}

void runtime_has_graphics(struct runtime *runtime)
{
    runtime->has_graphics = true;
}

enum throttle_state runtime_throttle(const struct runtime *runtime)
{
    return runtime->throttle.state;
}

uint64_t runtime_amount(const struct runtime *runtime, enum subject subject)
{
    if (subject == SUBJECT_BITMAPS)
        return accounts_live_bytes(runtime->bitmaps.accounts);
    if (subject == SUBJECT_JNI_GLOBAL &&
        runtime->record.measured & (MEASURE_REFERENCES | MEASURE_GLOBAL_COUNT))
        return runtime->global.count;
    if (subject == SUBJECT_JNI_WEAK &&
        runtime->record.measured & (MEASURE_REFERENCES | MEASURE_WEAK_COUNT))
        return runtime->weak.count;
    return subject == SUBJECT_JAVA_HEAP ? runtime->heap.last.used : 0;
}

uint64_t runtime_heap_limit(const struct runtime *runtime, enum subject subject)
{
    const struct collection_record *last = &runtime->heap.last;
    bool is_in_heap =
        subject == SUBJECT_JAVA_HEAP ||
        (subject == SUBJECT_BITMAPS && runtime->bitmaps.newest_storage == STORAGE_JAVA);

    if (!is_in_heap || !last->limit)
        return 0;
    return runtime_amount(runtime, subject) +
           (last->limit > last->used ? last->limit - last->used : 0);
}

void runtime_forget_thread(struct runtime *runtime, uint32_t tid)
{
    free(hmget(runtime->threads, tid));
    (void)hmdel(runtime->threads, tid);
}

void runtime_flush(struct runtime *runtime, int memory_fd, uint64_t time_ns)
{
    bitmaps_find_stubs(&runtime->bitmaps, memory_fd, time_ns);
    bitmaps_flush(&runtime->bitmaps);
    accounts_flush(runtime->global.accounts);
    accounts_flush(runtime->weak.accounts);
    accounts_flush(runtime->heap.large_accounts);
    runtime->record.collections = runtime->heap.collections;
    runtime->record.global_count = runtime->global.lacks_handles ? runtime->global.count : 0;
    runtime->record.weak_count = runtime->weak.lacks_handles ? runtime->weak.count : 0;
    runtime->record.assumes_pixels =
        runtime->record.measured & MEASURE_ARRAYS && !runtime->has_graphics;
    if (memcmp(&runtime->record, &runtime->written, sizeof(runtime->record)) != 0)
        JOURNAL_WRITE(runtime->journal, RECORD_RUNTIME, runtime->record, NULL);
    runtime->written = runtime->record;
}

static bool count_reference_call(struct runtime *runtime, uint64_t time_ns)
{
    struct note_record note = {runtime->record.process, false};

    if (!throttle_count(&runtime->throttle, time_ns))
        return false;
    if (runtime->throttle.state == THROTTLE_OFF) {
        runtime_stop_measuring(runtime, MEASURES_OF_REFERENCES);
        JOURNAL_WRITE(runtime->journal, RECORD_NOTE, note,
                      "JNI references came and went so fast that their probes were removed, to "
                      "spare the process; they are no longer measured");
    } else if (!runtime->has_shed_stacks) {
        runtime->has_shed_stacks = true;
        JOURNAL_WRITE(
            runtime->journal, RECORD_NOTE, note,
            "JNI references came and went so fast that their stacks were shed for a time");
    }
    return true;
}

static bool is_inside(const struct open_call_of_role *outer, const struct runtime_call *call)
{
    return outer->is_open && backtrace_within(call->backtrace, outer->returns_to) != WITHIN_NO;
}

static void begin_array(struct runtime *runtime, struct runtime_thread *thread,
                        const struct runtime_call *call)
{
    struct open_call_of_role *array = &thread->open[ROLE_NEW_ARRAY],
                             *pixels = &thread->open[ROLE_JAVA_PIXELS];
    bool is_for_bitmap = is_inside(pixels, call);

    array->size = (uint32_t)call->arguments[3];
    array->is_open = is_for_bitmap || !runtime->has_graphics;
    array->shape = is_for_bitmap ? pixels->shape : (struct bitmap_shape){0};
    /* A stub is smaller than its bitmap, but any other difference means a wrong layout. */
    if (array->shape.bytes != array->size && array->size > 16)
        array->shape = (struct bitmap_shape){0};
    array->shape.bytes = array->size;
    pixels->is_open = false;
}

/* Remembers whether this object is the array that the thread is making for pixels. */
static void begin_object(struct runtime_thread *thread, struct open_call_of_role *object,
                         const struct runtime_call *call)
{
    const struct open_call_of_role *array = &thread->open[ROLE_NEW_ARRAY];

    object->size = call->arguments[2];
    if (is_inside(array, call) && object->size - array->size < MOST_ARRAY_OVERHEAD)
        object->shape = array->shape;
}

static void finish_call(struct runtime *runtime, struct runtime_thread *thread,
                        const struct runtime_call *exit)
{
    struct open_call_of_role *open = &thread->open[exit->role],
                             *array = &thread->open[ROLE_NEW_ARRAY];
    uint64_t result = exit->arguments[0] & exit->abi->pointer_mask;
    struct runtime_call origin = *exit;
    bool succeeded = open->is_open && result;

    open->is_open = false;
    origin.stack = open->stack;
    if (!succeeded)
        return;

    if (exit->role == ROLE_SHARED_PIXELS) {
        bitmaps_add(&runtime->bitmaps, result, open->shape.bytes ? STORAGE_SHARED : STORAGE_UNKNOWN,
                    open->shape, &origin);
        return;
    }
    if (exit->role == ROLE_LARGE_ALLOC)
        java_heap_add_large(&runtime->heap, result, open->size, &origin);
    if (open->shape.bytes) {
        array->is_open = false;
        origin.stack = array->stack;
        bitmaps_add(&runtime->bitmaps, result, STORAGE_JAVA, open->shape, &origin);
    }
}

static void create_bitmap(struct runtime *runtime, const struct runtime_call *call)
{
    /* Bitmaps that are seen to come but not to go would all look like leaks. */
    if (!(runtime->record.measured & MEASURE_BITMAP_RELEASE))
        return;
    struct bitmap_shape shape = shape_of_pixel_ref(call);
    /* An inlined copy is known only by its code, which resembles that for other Java objects. */
    if (!shape.bytes && call->function->peek == PEEK_INDIRECT_BYTES)
        return;
    enum storage storage = !shape.bytes    ? STORAGE_UNKNOWN
                           : !shape.pixels ? STORAGE_HARDWARE
                           : address_space_is_shared(runtime->space, shape.pixels) ? STORAGE_SHARED
                                                                                   : STORAGE_NATIVE;

    bitmaps_add(&runtime->bitmaps, call->value & call->abi->pointer_mask, storage, shape, call);
}

static void free_objects(struct runtime *runtime, const struct runtime_call *call)
{
    size_t word = call->abi->word_size;

    runtime->journal->lost_events += call->memory_size < call->arguments[2] * word;
    for (size_t at = 0; at + word <= call->memory_size; at += word)
        bitmaps_remove(&runtime->bitmaps, call_read(call, at, word));
}

static void note_dex(struct runtime *runtime, uint64_t dex_file, const struct runtime_call *call)
{
    struct journal *journal = runtime->journal;
    struct gone_record gone = {runtime->record.process, hmget(runtime->dex_ids, dex_file)};

    if (gone.id)
        JOURNAL_WRITE(journal, RECORD_GONE, gone, NULL);
    (void)hmdel(runtime->dex_ids, dex_file);
    if (call->role == ROLE_DEX_CLOSE)
        return;
    uint64_t size = call->function->size_offset ? call->value : call->arguments[2];
    /* BPF cannot read a header whose page is not resident. */
    if (!size) {
        journal->lost_events++;
        return;
    }
    struct dex_record record = {runtime->record.process,
                                ++journal->item_count,
                                journal_time(journal, call->time_ns),
                                journal_stack(journal, call->stack),
                                call->thread,
                                size};
    hmput(runtime->dex_ids, dex_file, record.id);
    JOURNAL_WRITE(journal, RECORD_DEX, record, call->memory_size ? (const char *)call->memory : "");
}

/* Returns whether the state of the throttle has changed. */
static bool handle_reference(struct runtime *runtime, const struct runtime_call *call)
{
    bool is_weak = call->role == ROLE_ADD_WEAK || call->role == ROLE_DELETE_WEAK;
    bool adds = call->role == ROLE_ADD_GLOBAL || call->role == ROLE_ADD_WEAK;
    bool has_handles = runtime->record.measured & MEASURE_REFERENCES;
    struct reference_table *table = is_weak ? &runtime->weak : &runtime->global;
    /* The handle; or at a breakpoint on an addition, the object. ART does nothing for null. */
    size_t index = call->is_exit ? 0 : strlen(call->function->arguments) - 1;
    uint64_t subject = call->arguments[index] & call->abi->pointer_mask;

    /* A wrapper that holds only a part of the function calls the rest, which may have a probe. */
    if (adds && call->function->is_wrapper && reference_is_live(table, subject))
        return false;
    if (subject && has_handles && adds)
        reference_add(table, subject, call->stack, call->thread, call->time_ns);
    else if (subject && has_handles)
        reference_delete(table, subject, call->time_ns);
    else if (subject && adds)
        reference_count_up(table, call->stack, call->thread, call->time_ns);
    else if (subject)
        reference_count_down(table, call->time_ns);
    return count_reference_call(runtime, call->time_ns);
}

/* The calls that are over as soon as they begin. */
static void handle_at_once(struct runtime *runtime, struct runtime_thread *thread,
                           const struct runtime_call *call)
{
    uint64_t self = call->arguments[0] & call->abi->pointer_mask, third = call->arguments[2];
    uint64_t *registered = &runtime->record.registered_native;
    /* VMRuntime's methods throw for a negative size, before they call the heap. */
    uint64_t native_size = third > call->abi->word_mask / 2 ? 0 : third;

    switch (call->role) {
    case ROLE_COLLECTION_END:
        return java_heap_collected(&runtime->heap, call);
    case ROLE_LARGE_FREE:
    case ROLE_PINNED_FREE:
        java_heap_remove_large(&runtime->heap, third);
        return bitmaps_remove(&runtime->bitmaps, third);
    case ROLE_PINNED_FREE_LIST:
        return free_objects(runtime, call);
    case ROLE_REGISTER_NATIVE:
        *registered += native_size;
        return;
    case ROLE_UNREGISTER_NATIVE:
        *registered -= native_size < *registered ? native_size : *registered;
        return;
    case ROLE_THROW_OOM:
        return oom_report(runtime->journal, (uint32_t)runtime->record.process, runtime->space,
                          &thread->oom, call);
    case ROLE_DEX_OPEN:
    case ROLE_DEX_CLOSE:
        return note_dex(runtime, self, call);
    case ROLE_BITMAP_CREATE:
        return create_bitmap(runtime, call);
    case ROLE_BITMAP_RECONFIGURE:
        return bitmaps_reshape(&runtime->bitmaps, self, shape_of_image_info(call, third));
    case ROLE_BITMAP_DESTROY:
    case ROLE_FREE_PIXELS:
        return bitmaps_remove(&runtime->bitmaps, self);
    default:
        return;
    }
}

bool runtime_handle(struct runtime *runtime, const struct runtime_call *call)
{
    if (call->role <= ROLE_DELETE_WEAK)
        return runtime->throttle.state != THROTTLE_OFF && handle_reference(runtime, call);
    struct runtime_thread *thread = hmget(runtime->threads, call->tid);

    if (!thread) {
        thread = NEW(struct runtime_thread);
        hmput(runtime->threads, call->tid, thread);
    }

    if (call->is_exit) {
        finish_call(runtime, thread, call);
        return false;
    }

    struct open_call_of_role *open = &thread->open[call->role];
    /* The last call left by a way that has no probe. */
    runtime->journal->lost_events += call->has_result && open->is_open;
    *open = (struct open_call_of_role){
        .is_open = true, .stack = call->stack, .returns_to = call->backtrace->returns[0]};
    if (call->role == ROLE_JAVA_PIXELS || call->role == ROLE_SHARED_PIXELS)
        open->shape = shape_of_sk_bitmap(call);
    else if (call->role == ROLE_NEW_ARRAY)
        begin_array(runtime, thread, call);
    else if (call->role == ROLE_LARGE_ALLOC || call->role == ROLE_PINNED_ALLOC)
        begin_object(thread, open, call);

    else
        handle_at_once(runtime, thread, call);
    return false;
}
