/* The functions through which a program uses its heap, and what their arguments mean. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/arch.h"
#include "trace/record.h"

enum heap_operation {
    HEAP_ALLOCATE,
    HEAP_RESIZE,
    HEAP_RELEASE,
};

/* The numbers are those of Scudo's chunk header. */
enum heap_origin {
    ORIGIN_MALLOC,
    ORIGIN_NEW,
    ORIGIN_NEW_ARRAY,
    ORIGIN_MEMALIGN,
};

enum heap_result {
    RESULT_POINTER,
    RESULT_STORED, /* an errno, with the pointer stored through the first argument */
    RESULT_SIZE,   /* the block's size, which was changed in place if it could be */
};

struct heap_function {
    const char *symbol; /* '?' stands for size_t in a mangled name */
    /* A letter per argument: p pointer, s size, n count, a alignment, - anything else. */
    const char *arguments;
    enum heap_operation operation;
    enum heap_origin origin;
    enum heap_result result;
};

/* A call's arguments by meaning. */
struct heap_request {
    uint64_t pointer;
    uint64_t size;
    uint64_t alignment;
    bool has_alignment;
    bool overflows;
};

extern const struct heap_function heap_functions[];
extern const size_t heap_function_count;

/* C++'s operators can throw and can run the program's own code, so they may never return, and
 * what happens inside them is real. */
static inline bool heap_function_is_operator(const struct heap_function *function)
{
    return function->origin == ORIGIN_NEW || function->origin == ORIGIN_NEW_ARRAY;
}

/* "free", "operator delete[]" */
const char *heap_function_name(const struct heap_function *function);
struct heap_request heap_request_of(const struct heap_function *function, const struct abi *abi,
                                    const uint64_t arguments[MAX_ARGUMENTS]);
enum failure_reason heap_request_failure(const struct heap_request *request, const struct abi *abi,
                                         const struct heap_function *function);
