/* Places probes in functions that an app may hook.
 *
 * A hook copies a function's first bytes, and a breakpoint among them kills the app when the copy
 * runs. So these probes sit past those bytes. That rules out return probes, which need the entry:
 * results are read at the function's exits instead. */
#pragma once

#include "art/functions.h"
#include "probes/placement.h"

struct site_requirements {
    unsigned argument_mask; /* a bit for each argument that must be found at the site */
    /* The function begins by returning for a null argument, and those calls need not be seen. */
    bool may_skip_null_check;
};

/* Finds an instruction that every call passes once. Returns false if there is none. */
bool guarded_entry_site(struct placer *placer, const struct elf_symbol *function,
                        const struct function_shape *shape, struct site_requirements requirements,
                        struct entry_site *site);

/* One site per way out, with the result as its first argument, for the caller to arrfree. NULL if
 * any is among the first bytes, or takes no probe. */
struct entry_site *guarded_exit_sites(struct placer *placer, const struct elf_symbol *function,
                                      const struct function_shape *shape);
/* Adds its jumps to imported functions, with their first argument as the result. */
void guarded_add_tail_calls(struct placer *placer, const struct elf_symbol *function,
                            const struct function_shape *shape, struct entry_site **sites);

/* A site on the instruction at `call`, with the callee's arguments. Returns false unless the code
 * after it leads to `destination` soon, and with no other direct call on the way. */
bool guarded_call_site(struct placer *placer, const struct elf_symbol *function, uint64_t call,
                       uint64_t destination, struct entry_site *site);

/* No symbol gives the offsets of the heap's fields, but two small methods begin by loading them:
 * GetTotalMemory the footprint and the bytes used, SetIdealFootprint those and the limit. */
bool find_heap_layout(struct placer *placer, const struct elf_symbol *get_total_memory,
                      const struct elf_symbol *set_ideal_footprint, struct heap_layout *layout);
