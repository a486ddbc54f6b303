#include "ledger/heap_functions.h"

#include <stdckdint.h>

#include "base/containers.h"

/* No 64-bit kernel gives a process more by default. */
#define LARGEST_ADDRESS_SPACE (1ULL << 47)

#define C_FUNCTION(symbol, arguments, operation, origin) \
    {symbol, arguments, operation, origin, RESULT_POINTER}
#define NEW_FORMS(name, origin)                                           \
    C_FUNCTION(name "?", "s", HEAP_ALLOCATE, origin),                     \
        C_FUNCTION(name "?RKSt9nothrow_t", "s", HEAP_ALLOCATE, origin),   \
        C_FUNCTION(name "?St11align_val_t", "sa", HEAP_ALLOCATE, origin), \
        C_FUNCTION(name "?St11align_val_tRKSt9nothrow_t", "sa", HEAP_ALLOCATE, origin)
#define DELETE_FORMS(name, origin)                                         \
    C_FUNCTION(name "Pv", "p", HEAP_RELEASE, origin),                      \
        C_FUNCTION(name "Pv?", "ps", HEAP_RELEASE, origin),                \
        C_FUNCTION(name "PvRKSt9nothrow_t", "p", HEAP_RELEASE, origin),    \
        C_FUNCTION(name "PvSt11align_val_t", "p", HEAP_RELEASE, origin),   \
        C_FUNCTION(name "Pv?St11align_val_t", "ps", HEAP_RELEASE, origin), \
        C_FUNCTION(name "PvSt11align_val_tRKSt9nothrow_t", "p", HEAP_RELEASE, origin)

/* Where two names share one address, the first is used. */
const struct heap_function heap_functions[] = {
    C_FUNCTION("malloc", "s", HEAP_ALLOCATE, ORIGIN_MALLOC),
    C_FUNCTION("free", "p", HEAP_RELEASE, ORIGIN_MALLOC),
    C_FUNCTION("calloc", "ns", HEAP_ALLOCATE, ORIGIN_MALLOC),
    C_FUNCTION("realloc", "ps", HEAP_RESIZE, ORIGIN_MALLOC),
    C_FUNCTION("reallocarray", "pns", HEAP_RESIZE, ORIGIN_MALLOC),
    C_FUNCTION("memalign", "as", HEAP_ALLOCATE, ORIGIN_MEMALIGN),
    C_FUNCTION("aligned_alloc", "as", HEAP_ALLOCATE, ORIGIN_MEMALIGN),
    {"posix_memalign", "-as", HEAP_ALLOCATE, ORIGIN_MEMALIGN, RESULT_STORED},
    C_FUNCTION("valloc", "s", HEAP_ALLOCATE, ORIGIN_MEMALIGN),
    C_FUNCTION("pvalloc", "s", HEAP_ALLOCATE, ORIGIN_MEMALIGN),
    C_FUNCTION("free_sized", "p", HEAP_RELEASE, ORIGIN_MALLOC),
    C_FUNCTION("free_aligned_sized", "p", HEAP_RELEASE, ORIGIN_MALLOC),
    /* jemalloc's own */
    C_FUNCTION("mallocx", "s", HEAP_ALLOCATE, ORIGIN_MALLOC),
    C_FUNCTION("rallocx", "ps", HEAP_RESIZE, ORIGIN_MALLOC),
    {"xallocx", "ps", HEAP_RESIZE, ORIGIN_MALLOC, RESULT_SIZE},
    C_FUNCTION("dallocx", "p", HEAP_RELEASE, ORIGIN_MALLOC),
    C_FUNCTION("sdallocx", "p", HEAP_RELEASE, ORIGIN_MALLOC),
    NEW_FORMS("_Znw", ORIGIN_NEW),
    NEW_FORMS("_Zna", ORIGIN_NEW_ARRAY),
    DELETE_FORMS("_Zdl", ORIGIN_NEW),
    DELETE_FORMS("_Zda", ORIGIN_NEW_ARRAY),
};
const size_t heap_function_count = COUNT_OF(heap_functions);

const char *heap_function_name(const struct heap_function *function)
{
    bool is_array = function->origin == ORIGIN_NEW_ARRAY;

    if (!heap_function_is_operator(function))
        return function->symbol;
    if (function->operation == HEAP_RELEASE)
        return is_array ? "operator delete[]" : "operator delete";
    return is_array ? "operator new[]" : "operator new";
}

struct heap_request heap_request_of(const struct heap_function *function, const struct abi *abi,
                                    const uint64_t arguments[MAX_ARGUMENTS])
{
    struct heap_request request = {0};
    uint64_t count = 1;

    for (size_t i = 0; function->arguments[i]; i++) {
        char meaning = function->arguments[i];

        if (meaning == 'p') {
            request.pointer = arguments[i] & abi->pointer_mask;
        } else if (meaning == 's') {
            request.size = arguments[i];
        } else if (meaning == 'n') {
            count = arguments[i];
        } else if (meaning == 'a') {
            request.alignment = arguments[i];
            request.has_alignment = true;
        }
    }
    if (ckd_mul(&request.size, request.size, count) || request.size > abi->word_mask) {
        request.overflows = true;
        request.size = abi->word_mask;
    }
    return request;
}

enum failure_reason heap_request_failure(const struct heap_request *request, const struct abi *abi,
                                         const struct heap_function *function)
{
    uint64_t least_alignment = function->result == RESULT_STORED ? abi->word_size : 1;

    if (request->overflows)
        return FAILURE_OVERFLOW;
    if (request->has_alignment &&
        (__builtin_popcountll(request->alignment) != 1 || request->alignment < least_alignment))
        return FAILURE_ALIGNMENT;
    /* Allocators refuse what a ptrdiff_t cannot span. */
    if (request->size > abi->word_mask / 2 || request->size >= LARGEST_ADDRESS_SPACE)
        return FAILURE_TOO_BIG;
    return FAILURE_OUT_OF_MEMORY;
}
