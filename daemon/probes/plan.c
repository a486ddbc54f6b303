#include "probes/plan.h"

#include <ctype.h>

#include "base/containers.h"
#include "base/text.h"

/* A program may carry an allocator under other names, beside libc's. */
static const char *const prefixes[] = {"", "je_", "_rjem_", "scudo_"};

/* Each allocator is known by a function that only it has. The first match counts. */
static const struct {
    const char *symbol;
    const char *second_symbol;
    const char *name;
    enum chunk_format chunk_format;
    bool is_libc; /* its other names and its operator new only lead to malloc */
} allocators[] = {
    {"__libc_init", "scudo_malloc", "bionic (Scudo)", CHUNK_FORMAT_ANDROID_SCUDO, true},
    {"__libc_init", "je_malloc", "bionic (jemalloc)", CHUNK_FORMAT_NONE, true},
    {"__libc_init", NULL, "bionic", CHUNK_FORMAT_NONE, true},
    {"__scudo_set_rss_limit", NULL, "Scudo (old)", CHUNK_FORMAT_OLD_SCUDO, false},
    {"__scudo_print_stats", NULL, "Scudo", CHUNK_FORMAT_SCUDO, false},
    {"mallctl", NULL, "jemalloc", CHUNK_FORMAT_NONE, false},
    {"je_mallctl", NULL, "jemalloc", CHUNK_FORMAT_NONE, false},
    {"_rjem_mallctl", NULL, "jemalloc", CHUNK_FORMAT_NONE, false},
    {"gnu_get_libc_version", NULL, "glibc", CHUNK_FORMAT_NONE, true},
    {"_int_malloc", NULL, "glibc", CHUNK_FORMAT_NONE, true},
    {NULL, NULL, "malloc", CHUNK_FORMAT_NONE, false},
};

struct planner {
    struct probe_plan *plan;
    struct placer *placer;
    const struct elf_symbols *symbols;
    bool return_probes;
    struct {
        char *key;
        const struct elf_symbol *value;
    } *by_name;
};

static const struct elf_symbol *find_symbol(struct planner *planner, const char *prefix,
                                            const char *pattern)
{
    char *name = must_format("%s%s", prefix, pattern), *size_type = strchr(name, '?');

    if (size_type)
        *size_type = abi_of(planner->plan->module->arch)->word_size == 8 ? 'm' : 'j';
    const struct elf_symbol *symbol = shget(planner->by_name, name);
    free(name);
    return symbol;
}

static bool is_malloc(const struct module *module, const struct elf_symbol *symbol)
{
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        /* A library's private `malloc` is a pool of its own, or the dynamic loader's. */
        if (text_starts_with(symbol->name, prefixes[i]) &&
            !strcmp(symbol->name + strlen(prefixes[i]), "malloc"))
            return i > 0 || symbol->is_global || !module->is_library;
    }
    return false;
}

void probe_plan_add_address(struct probe_plan *plan, enum probe_program program, uint64_t address)
{
    array_for_each (known, plan->addresses[program]) {
        if (*known == address)
            return;
    }
    arrput(plan->addresses[program], address);
}

static void place(struct planner *planner, struct probed_call call, const struct elf_symbol *symbol,
                  const struct function_shape *shape)
{
    struct probe_plan *plan = planner->plan;
    bool releases = call.function->operation == HEAP_RELEASE;
    bool stores = call.function->result == RESULT_STORED;
    /* An exception cannot pass a return probe's trampoline. */
    bool return_probe =
        !releases && planner->return_probes && !heap_function_is_operator(call.function);
    unsigned needs = (return_probe ? SITE_RETURN_ADDRESS : 0) | (stores ? SITE_FIRST_ARGUMENT : 0) |
                     (releases ? SITE_FIRST_ARGUMENT_OR_SHIFTED : 0);

    call.site =
        placer_entry_site(planner->placer, symbol, shape, strlen(call.function->arguments), needs);
    arrput(plan->calls, call);
    if (releases) {
        bool shifted = call.site.arguments[0] != abi_of(plan->module->arch)->arguments[0];

        probe_plan_add_address(plan, shifted ? PROBE_SHIFTED_RELEASE : PROBE_RELEASE,
                               call.site.address);
        return;
    }
    probe_plan_add_address(plan, stores ? PROBE_STORING_CALL : PROBE_CALL, call.site.address);
    if (return_probe) {
        probe_plan_add_address(plan, stores ? PROBE_STORING_RETURN : PROBE_RETURN,
                               call.site.address);
        return;
    }
    array_for_each (address, shape->returns)
        probe_plan_add_address(plan, PROBE_RET_INSTRUCTION, *address);
    if (strcmp(plan->allocator, "glibc") != 0 || strcmp(call.function->symbol, "calloc") != 0)
        return;
    array_for_each (address, shape->plt_jumps) {
        call.is_exit = true;
        call.site = placer_entry_site(planner->placer, &(struct elf_symbol){.address = *address},
                                      shape, 1, needs);
        call.entry = *address;
        arrput(plan->calls, call);
        probe_plan_add_address(plan, PROBE_CALL, *address);
    }
}

/* Also matches the mangled name of a function in a namespace, and a compiler's clone. */
static bool is_function_named(const char *symbol, const char *name)
{
    const char *match = strstr(symbol, name);

    if (!match || (match != symbol && !isdigit((unsigned char)match[-1])))
        return false;
    return strchr("E.", match[strlen(name)]);
}

/* With GWP-ASan in its dispatch table, bionic's function ends in an indirect jump to that one's,
 * which may end in another to the allocator's. The `ret` of either may end the call. */
static void add_dispatch_exits(struct planner *planner, const struct heap_function *function)
{
    static const char *const table_prefixes[] = {"gwp_asan_", "scudo_", "je_"};

    for (size_t i = 0; i < COUNT_OF(table_prefixes); i++) {
        char *name = must_format("%s%s", table_prefixes[i], function->symbol);

        array_for_each (symbol, planner->symbols->list) {
            if (!is_function_named(symbol->name, name))
                continue;
            struct function_shape shape = placer_explore(planner->placer, symbol);

            array_for_each (address, shape.returns)
                probe_plan_add_address(planner->plan, PROBE_RET_INSTRUCTION, *address);
            function_shape_free(&shape);
        }
        free(name);
    }
}

static void add_function(struct planner *planner, const char *prefix,
                         const struct heap_function *function)
{
    const struct elf_symbol *symbol = find_symbol(planner, prefix, function->symbol);

    if (!symbol)
        return;
    array_for_each (call, planner->plan->calls) {
        if (call->entry == symbol->address)
            return;
    }
    arrput(planner->plan->allocator_code, ((struct code_extent){symbol->address, symbol->size}));
    if (!planner->placer)
        return;
    struct function_shape shape = placer_explore(planner->placer, symbol);
    /* After a tail call the function's own frame is gone, and the next may have no name. */
    array_for_each (address, shape.calls) {
        if (*address - symbol->address >= symbol->size)
            arrput(planner->plan->allocator_code, ((struct code_extent){*address, 1}));
    }
    bool needs_ret = heap_function_is_operator(function) ||
                     (!planner->return_probes && function->operation != HEAP_RELEASE);
    /* With no `ret` of its own it only jumps to another exported function. */
    if (shape.returns || !needs_ret)
        place(
            planner,
            (struct probed_call){.function = function, .prefix = prefix, .entry = symbol->address},
            symbol, &shape);
    if (needs_ret && planner->plan->is_bionic)
        add_dispatch_exits(planner, function);
    function_shape_free(&shape);
}

/* These also map memory outside any call of malloc: Scudo reserves its regions as libc starts. */
static void add_allocator_internals(struct planner *planner)
{
    static const char *const namespaces[] = {"_ZN5scudo", "_ZN8gwp_asan"};

    array_for_each (symbol, planner->symbols->list) {
        for (size_t i = 0; i < COUNT_OF(namespaces); i++) {
            if (text_starts_with(symbol->name, namespaces[i]))
                arrput(planner->plan->allocator_code,
                       ((struct code_extent){symbol->address, symbol->size}));
        }
    }
}

static void add_allocator(struct planner *planner)
{
    size_t kind = 0;

    while (allocators[kind].symbol &&
           !(find_symbol(planner, "", allocators[kind].symbol) &&
             find_symbol(planner, "", allocators[kind].second_symbol ?: allocators[kind].symbol)))
        kind++;
    planner->plan->allocator = allocators[kind].name;
    planner->plan->chunk_format = allocators[kind].chunk_format;
    planner->plan->is_bionic = text_starts_with(allocators[kind].name, "bionic");

    for (size_t i = 0; i < (allocators[kind].is_libc ? 1 : COUNT_OF(prefixes)); i++) {
        if (!find_symbol(planner, prefixes[i], "malloc") ||
            !find_symbol(planner, prefixes[i], "free"))
            continue;
        for (size_t f = 0; f < heap_function_count; f++) {
            if (!allocators[kind].is_libc || !heap_function_is_operator(&heap_functions[f]))
                add_function(planner, prefixes[i], &heap_functions[f]);
        }
    }
    if (planner->plan->allocator_code)
        add_allocator_internals(planner);
}

struct probe_plan *allocator_plan_new(const struct module *module,
                                      const struct elf_symbols *symbols, bool return_probes)
{
    /* The hazard is in the trampoline of 64-bit x86 alone. */
    struct planner planner = {.plan = NEW(struct probe_plan),
                              .symbols = symbols,
                              .return_probes = return_probes || module->arch == ARCH_I386};
    bool has_malloc = false;

    planner.plan->module = module;
    array_for_each (symbol, symbols->list)
        has_malloc |= is_malloc(module, symbol);
    planner.placer = has_malloc ? placer_new(module) : NULL;
    if (has_malloc && module->arch != ARCH_UNKNOWN) {
        array_for_each (symbol, symbols->list) {
            if (symbol->is_global || !shget(planner.by_name, symbol->name))
                shput(planner.by_name, symbol->name, symbol);
        }
        add_allocator(&planner);
    }
    shfree(planner.by_name);
    placer_free(planner.placer);
    if (planner.plan->allocator_code)
        return planner.plan;
    probe_plan_free(planner.plan);
    return NULL;
}

void probe_plan_free(struct probe_plan *plan)
{
    if (!plan)
        return;
    for (size_t program = 0; program < PROBE_PROGRAM_COUNT; program++)
        arrfree(plan->addresses[program]);
    arrfree(plan->calls);
    arrfree(plan->allocator_code);
    free(plan);
}

const struct probed_call *probe_plan_find(const struct probe_plan *plan, uint64_t address)
{
    array_for_each (call, plan->calls) {
        if (call->site.address == address)
            return call;
    }
    return NULL;
}

bool probe_plan_is_allocator_code(const struct probe_plan *plan, uint64_t address)
{
    array_for_each (extent, plan->allocator_code) {
        if (address - extent->start < extent->size)
            return true;
    }
    return false;
}
