#include "art/out_of_memory.h"

#include "base/text.h"

#define FAILED_TO_ALLOCATE "Failed to allocate a "
#define THREAD_FAILED "pthread_create ("
#define LARGE_OBJECT_SIZE (12 * KIB)
#define OBJECT_ALIGNMENT 8
#define USUAL_STACK_SIZE MIB
/* The retry's stack parts from the first try's within this many frames. Java frames lie higher. */
#define ALLOCATOR_FRAMES 5

/* As ART prints one: "3201KB". */
static uint64_t size_at(const char *text)
{
    char *unit;
    uint64_t size = strtoull(text, &unit, 10);

    return size * (*unit == 'G' ? GIB : *unit == 'M' ? MIB : *unit == 'K' ? KIB : 1);
}

uint64_t oom_size_of(const char *message)
{
    if (text_starts_with(message, FAILED_TO_ALLOCATE))
        return size_at(message + strlen(FAILED_TO_ALLOCATE));
    if (text_starts_with(message, THREAD_FAILED))
        return size_at(message + strlen(THREAD_FAILED));
    return USUAL_STACK_SIZE;
}

enum oom_verdict oom_verdict_of(const char *message, bool has_room)
{
    if (strstr(message, "Too many open files"))
        return OOM_FILE_DESCRIPTORS;
    if (text_starts_with(message, FAILED_TO_ALLOCATE)) {
        /* "... with 100 free bytes and 3201KB until OOM" */
        const char *rest = strstr(message, " free bytes and ");
        uint64_t allowed = rest ? size_at(rest + strlen(" free bytes and ")) : 0;

        return !has_room && allowed > oom_size_of(message) ? OOM_ADDRESS_SPACE : OOM_HEAP_LIMIT;
    }
    if (text_starts_with(message, THREAD_FAILED))
        return has_room ? OOM_THREADS : OOM_ADDRESS_SPACE;
    return !has_room && text_starts_with(message, "Could not allocate JNI Env") ? OOM_ADDRESS_SPACE
                                                                                : OOM_UNKNOWN;
}

static bool parts_in_allocator(struct stack_table *stacks, uint32_t first_try, uint32_t retry)
{
    for (int up = 0; up <= ALLOCATOR_FRAMES && retry != first_try; up++) {
        retry = stack_table_node(stacks, retry)->caller;
        for (uint32_t node = first_try; node && retry;
             node = stack_table_node(stacks, node)->caller) {
            if (node == retry)
                return true;
        }
    }
    return false;
}

/* ART first tries a large array in the large-object space. If that throws, it clears the
 * exception and tries the main space, which throws again. */
void oom_report(struct journal *journal, uint32_t process, struct address_space *space,
                struct last_oom *last, const struct runtime_call *call)
{
    const char *message = call->memory_size ? (const char *)call->memory : "";
    uint64_t size = oom_size_of(message);
    bool is_object = text_starts_with(message, FAILED_TO_ALLOCATE);

    /* Making the error's own object may fail too. */
    if (last->id && call->backtrace->returns[0].sp < last->returns_to.sp &&
        backtrace_within(call->backtrace, last->returns_to) == WITHIN_YES &&
        size < LARGE_OBJECT_SIZE)
        return;
    bool is_retry = is_object && last->size && size - last->size < OBJECT_ALIGNMENT &&
                    parts_in_allocator(journal->stacks, last->stack, call->stack);
    *last = (struct last_oom){
        .id = is_retry ? last->id : ++journal->item_count,
        .size = is_object && !is_retry && size >= LARGE_OBJECT_SIZE ? size : 0,
        .stack = call->stack,
        .returns_to = call->backtrace->returns[0],
    };

    struct oom_record record = {
        process,
        last->id,
        journal_time(journal, call->time_ns),
        journal_stack(journal, call->stack),
        call->thread,
        oom_verdict_of(message, address_space_has_room(space, size, call->time_ns)),
    };
    JOURNAL_WRITE(journal, RECORD_OOM, record, message);
}
