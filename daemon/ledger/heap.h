/* One process's native heap: turns the calls and returns of its threads into totals. */
#pragma once

#include "ledger/heap_error.h"
#include "ledger/journal.h"

#define MAX_OPEN_CALLS 8

struct heap;

struct heap_call {
    const struct heap_function *function;
    uint64_t arguments[MAX_ARGUMENTS];
    struct return_point returns_to;
    const struct backtrace *backtrace;
    uint32_t stack;
    uint64_t time_ns;
    enum chunk_format chunk_format;
    const uint64_t *words_below; /* the two before a released pointer, or NULL */
};

/* All zeroes, apart from `tid` and `name`, is a thread that is in no call. */
struct heap_thread {
    uint32_t tid;
    uint32_t name; /* from journal_thread() */

    uint32_t open_count;
    struct return_point returns[MAX_OPEN_CALLS]; /* of the open calls, outermost first */
    struct open_call {
        const struct heap_function *function;
        struct heap_request request;
        uint32_t stack;
        struct block old_block;
        /* What the last allocation inside an operator new came to. */
        bool had_inner;
        bool inner_failed;
        uint64_t inner_result;
    } open[MAX_OPEN_CALLS];

    /* The last call if it handed a block back. It has no function otherwise. */
    struct release release;
    struct return_point release_returns_to;
    uint32_t release_stack;
    uint64_t release_time_ns;
};

/* `from_start` says that every block of the process will be seen being made. */
struct heap *heap_new(struct journal *journal, uint32_t process, enum arch arch, bool from_start);
void heap_free(struct heap *heap);

void heap_enter(struct heap *heap, struct heap_thread *thread, const struct heap_call *call);
void heap_return(struct heap *heap, struct heap_thread *thread, uint64_t caller_sp, uint64_t result,
                 uint64_t stored_pointer, uint64_t time_ns);
/* The thread has aborted or crashed at `backtrace`. */
void heap_fault(struct heap *heap, struct heap_thread *thread, const struct backtrace *backtrace);
/* Events were lost, so the thread's open calls may have ended unseen. */
void heap_forget_calls(struct heap *heap, struct heap_thread *thread);
void heap_thread_ends(struct heap *heap, struct heap_thread *thread);
void heap_flush(struct heap *heap);
