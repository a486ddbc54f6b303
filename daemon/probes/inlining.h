/* Finds the copies that a compiler has inlined of a runtime function. A probe on the function
 * itself does not see the calls that run such a copy. */
#pragma once

#include "art/functions.h"
#include "symbols/elf_symbols.h"

struct inlining;

/* A missed release would look like a leak, whereas a missed creation leaves a lower bound. */
static inline bool allows_missed_calls(enum role role)
{
    return role == ROLE_ADD_GLOBAL || role == ROLE_ADD_WEAK || role == ROLE_DEX_OPEN ||
           role == ROLE_BITMAP_CREATE;
}

/* The array members are for inlined_copies_free(). */
struct inlined_copies {
    /* The symbols of the function's `wrapper` that do not call it. */
    const struct elf_symbol **wrappers;
    /* Other functions with a copy that refers to the function's `literal`. */
    struct literal_copy {
        const struct elf_symbol *container;
        uint64_t reference; /* the address of the instruction */
        bool is_in_main_caller;
    } *literal_copies;
    /* Whether there are further copies, of which only the existence is known. */
    bool is_in_minor_caller;
    bool is_in_main_caller; /* so most calls may be missed */
};

/* Searches the module's code once, for all of `functions`. The arguments must outlive it. */
struct inlining *inlining_new(const struct module *module, const struct module_elf *opened,
                              const struct elf_symbols *symbols,
                              const struct runtime_function *functions, size_t function_count);
void inlining_free(struct inlining *inlining);

struct inlined_copies inlining_find_copies(const struct inlining *inlining,
                                           const struct runtime_function *function);
void inlined_copies_free(struct inlined_copies *copies);

/* Whether `caller`, or any code if that is NULL, is seen to call or jump to `callee`. That is a
 * symbol of one of the functions. */
bool inlining_has_branch(const struct inlining *inlining, const struct elf_symbol *caller,
                         const struct elf_symbol *callee);
/* The same, but also true where `caller` is too small to hold a copy of `callee`. */
bool inlining_has_call(const struct inlining *inlining, const struct elf_symbol *caller,
                       const struct elf_symbol *callee);
/* The addresses of the calls in `caller` to the function's `inner_call`, for the caller to arrfree.
 */
uint64_t *inlining_find_inner_calls(const struct inlining *inlining,
                                    const struct runtime_function *function,
                                    const struct elf_symbol *caller);
bool inlining_has_literal(const struct inlining *inlining, const char *literal);
