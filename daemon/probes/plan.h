/* A set of probes on one module, which are attached and removed together. */
#pragma once

#include "art/functions.h"
#include "ledger/heap_error.h"
#include "probes/placement.h"

/* The uprobe programs, in the order they are attached. */
enum probe_program {
    PROBE_RELEASE,
    PROBE_SHIFTED_RELEASE,
    PROBE_RETURN,
    PROBE_STORING_RETURN,
    PROBE_RET_INSTRUCTION,
    PROBE_CALL,
    PROBE_STORING_CALL,
    PROBE_RUNTIME,
    PROBE_PROGRAM_COUNT,
};

struct probed_call {
    const struct heap_function *function; /* or else: */
    const struct runtime_function *runtime;
    uint32_t peek_offset, peek_size;
    const char *prefix; /* of its symbol */
    uint64_t entry;
    struct entry_site site;
    /* A way out, where the first argument is the result. In an allocator, only calloc's jump to
     * memset. */
    bool is_exit;
    bool is_thumb;
};

struct probe_plan {
    const struct module *module;
    const char *allocator; /* "glibc", "bionic (Scudo)"; NULL in a plan for the runtime */
    enum chunk_format chunk_format;
    bool is_bionic;
    struct probed_call *calls;
    uint64_t *addresses[PROBE_PROGRAM_COUNT];
    /* A stack that passes through any of this is inside the allocator. */
    struct code_extent {
        uint64_t start, size;
    } *allocator_code;

    unsigned measures;
    unsigned incomplete_measures; /* those that miss some calls, and so give lower bounds */
    struct heap_layout heap_layout;
    uint64_t dex_descriptor, jit_descriptor;
    bool has_graphics;
    bool uses_breakpoints; /* in hardware, and so it has no `addresses` */
};

static inline bool is_return_probe(enum probe_program program)
{
    return program == PROBE_RETURN || program == PROBE_STORING_RETURN;
}

/* Returns NULL if it holds no allocator. One that cannot be probed has no calls. Without
 * `return_probes` it uses `ret` instructions. */
struct probe_plan *allocator_plan_new(const struct module *module,
                                      const struct elf_symbols *symbols, bool return_probes);
void probe_plan_add_address(struct probe_plan *plan, enum probe_program program, uint64_t address);
void probe_plan_free(struct probe_plan *plan);

const struct probed_call *probe_plan_find(const struct probe_plan *plan, uint64_t address);
bool probe_plan_is_allocator_code(const struct probe_plan *plan, uint64_t address);
