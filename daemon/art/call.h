#pragma once

#include "art/functions.h"
#include "base/arch.h"
#include "ledger/backtrace.h"

/* A call of a runtime function, or its end. */
struct runtime_call {
    const struct runtime_function *function;
    enum role role;
    bool has_result; /* so its exit is reported too */
    bool is_exit;    /* then `arguments[0]` is the result, and nothing else of the call is known */
    uint64_t arguments[MAX_ARGUMENTS];
    uint64_t value; /* the function's size, if it has a `size_offset`; else where `memory` is */
    const uint8_t *memory; /* what was peeked at; a text ends with a NUL */
    size_t memory_size;
    const struct abi *abi;
    struct heap_layout heap_layout;
    const struct backtrace *backtrace;
    uint32_t stack;
    uint32_t tid;
    uint32_t thread; /* its name */
    uint64_t time_ns;
};

/* 0 for what lies outside the memory that was peeked at. */
static inline uint64_t call_read(const struct runtime_call *call, size_t offset, size_t size)
{
    uint64_t value = 0;

    if (offset + size <= call->memory_size)
        __builtin_memcpy(&value, call->memory + offset, size);
    return value;
}
