#include "ledger/heap.h"

#include "base/containers.h"
#include "ledger/accounts.h"

struct heap {
    struct journal *journal;
    const struct abi *abi;
    struct accounts *accounts;
    struct blocks blocks;
    uint32_t process;
    bool from_start;
};

struct heap *heap_new(struct journal *journal, uint32_t process, enum arch arch, bool from_start)
{
    struct heap *heap = NEW(struct heap);

    heap->journal = journal;
    heap->abi = abi_of(arch);
    heap->accounts = accounts_new(journal, process, KIND_NATIVE);
    heap->process = process;
    heap->from_start = from_start;
    return heap;
}

void heap_free(struct heap *heap)
{
    if (!heap)
        return;
    accounts_free(heap->accounts);
    blocks_clear(&heap->blocks);
    free(heap);
}

void heap_flush(struct heap *heap)
{
    accounts_flush(heap->accounts);
}

static void count_free(struct heap *heap, struct block block)
{
    if (block.account)
        accounts_remove(heap->accounts, block.account, (struct amount){block.size, 1});
}

static bool keep_block(struct heap *heap, uint64_t address, struct block block)
{
    struct note_record note = {heap->process, false};
    struct block replaced;
    bool kept = blocks_put(&heap->blocks, address, block, &replaced);

    /* An address that is handed out twice was freed in between, unseen. */
    count_free(heap, replaced);
    if (replaced.account && !heap->journal->lost_events)
        JOURNAL_WRITE(heap->journal, RECORD_NOTE, note,
                      "a block was freed unseen, so live bytes may be too high: the allocator has "
                      "a way of freeing that has no symbol, or was inlined");
    if (!kept || (replaced.account && !heap->journal->lost_events))
        heap->journal->lost_events++;
    return kept;
}

static void count_failure(struct heap *heap, const struct heap_thread *thread,
                          const struct open_call *call)
{
    accounts_fail(heap->accounts, accounts_find(heap->accounts, call->stack, thread->name),
                  heap_request_failure(&call->request, heap->abi, call->function),
                  call->request.size);
}

static void restore_old_block(struct heap *heap, const struct open_call *call)
{
    if (call->old_block.account && !keep_block(heap, call->request.pointer, call->old_block))
        count_free(heap, call->old_block);
}

/* Only a throw allocates inside an operator new that then never returns. */
static bool has_thrown(const struct open_call *call)
{
    return heap_function_is_operator(call->function) && call->had_inner;
}

static void abandon_call(struct heap *heap, struct heap_thread *thread)
{
    const struct open_call *call = &thread->open[--thread->open_count];

    restore_old_block(heap, call);
    if (has_thrown(call) && !call->inner_failed)
        count_failure(heap, thread, call);
    if (has_thrown(call) && thread->open_count) {
        thread->open[thread->open_count - 1].had_inner = true;
        thread->open[thread->open_count - 1].inner_failed = true;
    }
}

static bool is_within(const struct heap_call *call, const struct heap_function *outer,
                      struct return_point outer_returns_to)
{
    if (call->returns_to.sp > outer_returns_to.sp)
        return false;
    /* At the same depth it is a jump from the outer function, or else a new call. */
    if (call->returns_to.sp == outer_returns_to.sp && call->function == outer)
        return false;
    return backtrace_within(call->backtrace, outer_returns_to) != WITHIN_NO;
}

static void abandon_calls_left_behind(struct heap *heap, struct heap_thread *thread,
                                      const struct heap_call *call)
{
    while (thread->open_count) {
        uint32_t last = thread->open_count - 1;

        if (is_within(call, thread->open[last].function, thread->returns[last]))
            return;
        heap->journal->lost_events += !has_thrown(&thread->open[last]);
        abandon_call(heap, thread);
    }
}

/* The block leaves the table at once, since another thread may get its address before this call
 * has returned. */
static struct block hand_back(struct heap *heap, struct heap_thread *thread,
                              const struct heap_call *call, const struct heap_request *request)
{
    struct release *release = &thread->release;

    *release = (struct release){
        .function = call->function,
        .request = *request,
        .block = blocks_take(&heap->blocks, request->pointer),
        .chunk_format = call->chunk_format,
        .has_header = call->words_below != NULL,
    };
    if (call->words_below)
        memcpy(release->words_below, call->words_below, sizeof(release->words_below));
    const struct freed_block *first =
        release->block.account ? NULL : blocks_find_freed(&heap->blocks, request->pointer);
    if (first)
        release->first = *first;
    thread->release_returns_to = call->returns_to;
    thread->release_stack = call->stack;
    thread->release_time_ns = call->time_ns;
    return release->block;
}

static void retire(struct heap *heap, uint64_t address, struct block block, uint32_t stack)
{
    count_free(heap, block);
    if (block.account || !blocks_find_freed(&heap->blocks, address))
        blocks_remember_free(&heap->blocks, (struct freed_block){address, block, stack});
}

static void enter_release(struct heap *heap, struct heap_thread *thread,
                          const struct heap_call *call, const struct heap_request *request)
{
    const struct release *last = &thread->release;
    /* One release function may call another. If the block is live again, this is no such call. */
    bool passed_on = last->function && last->request.pointer == request->pointer &&
                     !blocks_has(&heap->blocks, request->pointer) &&
                     is_within(call, last->function, thread->release_returns_to);

    if (request->pointer && !passed_on)
        retire(heap, request->pointer, hand_back(heap, thread, call, request), call->stack);
}

void heap_enter(struct heap *heap, struct heap_thread *thread, const struct heap_call *call)
{
    abandon_calls_left_behind(heap, thread, call);
    /* What one C function of the allocator asks of another is its own business. */
    if (thread->open_count &&
        !heap_function_is_operator(thread->open[thread->open_count - 1].function))
        return;

    struct heap_request request = heap_request_of(call->function, heap->abi, call->arguments);
    if (call->function->operation == HEAP_RELEASE) {
        enter_release(heap, thread, call, &request);
        return;
    }
    if (thread->open_count == MAX_OPEN_CALLS) {
        heap->journal->lost_events++;
        return;
    }
    struct open_call open = {.function = call->function, .request = request, .stack = call->stack};
    thread->release.function = NULL;
    if (request.pointer)
        open.old_block = hand_back(heap, thread, call, &request);
    thread->returns[thread->open_count] = call->returns_to;
    thread->open[thread->open_count++] = open;
}

static uint64_t resulting_pointer(const struct heap *heap, const struct open_call *call,
                                  uint64_t result, uint64_t stored_pointer)
{
    if (call->function->result == RESULT_STORED)
        result = (uint32_t)result ? 0 : stored_pointer;
    else if (call->function->result == RESULT_SIZE)
        result = (result & heap->abi->word_mask) >= call->request.size ? call->request.pointer : 0;
    return result & heap->abi->pointer_mask;
}

static void finish_call(struct heap *heap, struct heap_thread *thread, const struct open_call *call,
                        uint64_t pointer, uint64_t time_ns)
{
    const struct heap_request *request = &call->request;
    /* realloc(p, 0) frees, and may return NULL for it. */
    bool only_frees = !pointer && request->pointer && !request->size;

    if (!pointer && !only_frees) {
        restore_old_block(heap, call);
        if (!call->inner_failed && call->function->result != RESULT_SIZE)
            count_failure(heap, thread, call);
        return;
    }
    if (request->pointer)
        retire(heap, request->pointer, call->old_block, call->stack);
    if (only_frees || pointer == call->inner_result)
        return;

    struct block block = {request->size, accounts_find(heap->accounts, call->stack, thread->name)};
    if (keep_block(heap, pointer, block))
        accounts_add(heap->accounts, block.account, (struct amount){block.size, 1}, time_ns);
}

void heap_return(struct heap *heap, struct heap_thread *thread, uint64_t caller_sp, uint64_t result,
                 uint64_t stored_pointer, uint64_t time_ns)
{
    uint32_t match = 0;

    while (match < thread->open_count && thread->returns[match].sp != caller_sp)
        match++;
    /* Several calls end here if one jumped to the next. Any deeper ones were thrown out of. */
    while (thread->open_count > match) {
        if (thread->returns[thread->open_count - 1].sp != caller_sp) {
            abandon_call(heap, thread);
            continue;
        }
        const struct open_call *call = &thread->open[--thread->open_count];
        uint64_t pointer = resulting_pointer(heap, call, result, stored_pointer);

        finish_call(heap, thread, call, pointer, time_ns);
        if (call->request.pointer)
            thread->release.function = NULL;
        if (thread->open_count) {
            struct open_call *outer = &thread->open[thread->open_count - 1];

            outer->had_inner = true;
            outer->inner_failed |= !pointer;
            outer->inner_result = pointer;
        }
    }
}

void heap_forget_calls(struct heap *heap, struct heap_thread *thread)
{
    while (thread->open_count)
        restore_old_block(heap, &thread->open[--thread->open_count]);
    thread->release.function = NULL;
}

static void report_release(struct heap *heap, struct heap_thread *thread, bool needs_proof)
{
    struct journal *journal = heap->journal;
    const struct release *release = &thread->release;

    /* With a hole in the events, a sound release can look like any fault. */
    if (journal->lost_events)
        return;
    struct heap_verdict verdict =
        heap_error_explain(release, heap->abi, &heap->blocks, heap->from_start);
    if (needs_proof && !verdict.header_proves_it)
        return;

    struct heap_error_record record = {
        .process = heap->process,
        .kind = verdict.kind,
        .time = journal_time(journal, thread->release_time_ns),
        .tid = thread->tid,
        .thread = thread->name,
        .address = release->request.pointer,
        .stack = journal_stack(journal, thread->release_stack),
    };
    if (verdict.block.account) {
        record.flags |= HEAP_ERROR_HAS_BLOCK;
        record.block_size = verdict.block.size;
        record.allocated_stack =
            journal_stack(journal, accounts_stack(heap->accounts, verdict.block.account));
    }
    if (verdict.kind == HEAP_ERROR_DOUBLE_FREE) {
        record.flags |= HEAP_ERROR_HAS_FIRST_FREE;
        record.freed_stack = journal_stack(journal, release->first.freed_stack);
    }
    JOURNAL_WRITE(journal, RECORD_HEAP_ERROR, record, verdict.explanation);
    thread->release.function = NULL;
}

/* A release is an error only once the allocator has died of it. Looking wrong is not enough:
 * glibc, for one, frees its cached blocks a second time when a thread ends. */
void heap_fault(struct heap *heap, struct heap_thread *thread, const struct backtrace *backtrace)
{
    if (thread->release.function &&
        backtrace_within(backtrace, thread->release_returns_to) == WITHIN_YES)
        report_release(heap, thread, false);
    if (!thread->open_count)
        return;

    /* Scudo aborts on a request that it cannot meet. */
    struct open_call *call = &thread->open[thread->open_count - 1];
    if (!call->had_inner &&
        heap_request_failure(&call->request, heap->abi, call->function) != FAILURE_OUT_OF_MEMORY &&
        backtrace_within(backtrace, thread->returns[thread->open_count - 1]) == WITHIN_YES) {
        count_failure(heap, thread, call);
        abandon_call(heap, thread);
    }
}

void heap_thread_ends(struct heap *heap, struct heap_thread *thread)
{
    /* The old Scudo exits where others abort. */
    if (thread->release.function && thread->release.chunk_format == CHUNK_FORMAT_OLD_SCUDO)
        report_release(heap, thread, true);
    while (thread->open_count)
        abandon_call(heap, thread);
}
