/* The functions of ART and of the bitmap libraries that are probed. A library gets those whose
 * symbols it has: its Android version is never asked. */
#pragma once

#include <stddef.h>

#include "event.h"
#include "symbols/elf_symbols.h"
#include "trace/record.h"

enum role {
    ROLE_ADD_GLOBAL,
    ROLE_ADD_WEAK,
    ROLE_DELETE_GLOBAL,
    ROLE_DELETE_WEAK,
    ROLE_COLLECTION_END,
    ROLE_LARGE_ALLOC,
    ROLE_LARGE_FREE,
    ROLE_REGISTER_NATIVE,
    ROLE_UNREGISTER_NATIVE,
    ROLE_THROW_OOM,
    ROLE_DEX_OPEN,
    ROLE_DEX_CLOSE,
    ROLE_NEW_ARRAY,
    ROLE_PINNED_ALLOC,
    ROLE_PINNED_FREE,
    ROLE_PINNED_FREE_LIST,
    ROLE_JAVA_PIXELS,
    ROLE_SHARED_PIXELS,
    ROLE_FREE_PIXELS,
    ROLE_BITMAP_CREATE,
    ROLE_BITMAP_DESTROY,
    ROLE_BITMAP_RECONFIGURE,
    ROLE_COUNT,
};

enum call_kind {
    CALL_DIRECT,
    CALL_INDIRECT, /* through a vtable, or JNI's table of functions */
    CALL_FROM_JAVA,
};

constexpr size_t MAX_CALLERS = 4;

struct runtime_function {
    const char *name;
    /* Mangled names end differently by version and word size. '*' stands for anything. */
    const char *symbol;
    enum role role;
    enum measure measure;
    /* A letter per argument: v is needed, - is not, p is peeked at, n is a count for the peek. */
    const char *arguments;
    enum peek peek;
    uint32_t peek_size; /* for PEEK_BYTES and PEEK_INDIRECT_BYTES */
    /* Unless 0, argument n is no count, but points at an object with a 32-bit size at this offset.
     */
    uint32_t size_offset;
    bool has_stack;
    bool has_result;
    bool is_optional; /* its measure holds without it */
    bool is_wrapper;  /* it is the `wrapper` of another */

    /* The evidence by which inlined copies are found. Callers are patterns, as `symbol` is, of the
     * functions whose source calls this one. Minor callers make few of its calls. */
    enum call_kind call_kind;
    const char *callers[MAX_CALLERS];
    const char *minor_callers[MAX_CALLERS];
    const char *literal; /* the start of a string that only this function uses, and: */
    const char *other_literal_users[MAX_CALLERS];

    /* What is probed where it has been inlined. A wrapper is a caller that passes its own arguments
     * and result on. A fallback tells the same, and replaces it. An inner call is a call that each
     * copy makes just before it uses the literal. */
    const struct runtime_function *wrapper, *fallback, *inner_call;
};

/* With no argument to read, its entry needs no probe, and the stack is taken as it leaves. */
static inline bool is_seen_only_at_exit(const struct runtime_function *function)
{
    return function->has_result && !*function->arguments;
}

extern const struct runtime_function runtime_functions[];
extern const size_t runtime_function_count;
/* What a hardware breakpoint on an entry can tell. Those of one measure stand together. */
extern const struct runtime_function breakpoint_functions[];
extern const size_t breakpoint_function_count;

/* The symbols whose names match `pattern`, as an array for the caller to arrfree. */
const struct elf_symbol **runtime_symbols_find(const struct elf_symbols *symbols,
                                               const char *pattern);
uint32_t runtime_peek_size(const struct runtime_function *function);

/* Where `art::gc::Heap` keeps two of its fields. */
struct heap_layout {
    uint32_t used;
    uint32_t limit;
};
