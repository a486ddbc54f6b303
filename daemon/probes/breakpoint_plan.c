#include "probes/breakpoint_plan.h"

#include "base/containers.h"
#include "probes/inlining.h"

static void add_call(struct probe_plan *plan, const struct runtime_function *function,
                     const struct elf_symbol *symbol)
{
    struct probed_call call = {
        .runtime = function,
        .peek_size = runtime_peek_size(function),
        .entry = symbol->address,
        .site.address = symbol->address,
        .is_thumb = symbol->is_thumb,
    };

    memcpy(call.site.arguments, abi_of(ARCH_ARM)->arguments, sizeof(call.site.arguments));
    if (!probe_plan_find(plan, symbol->address))
        arrput(plan->calls, call);
}

/* Slots are few, so a deleting destructor gets none if it calls a destructor that has one. */
static void add_symbols(struct probe_plan *plan, const struct inlining *inlining,
                        const struct runtime_function *function, const struct elf_symbol **symbols)
{
    array_for_each (symbol, symbols) {
        bool calls_another = false;

        array_for_each (other, symbols)
            calls_another |= (*other)->address != (*symbol)->address &&
                             inlining_has_branch(inlining, *symbol, *other);
        if (!calls_another)
            add_call(plan, function, *symbol);
    }
}

static void mark_inlined(enum finding *findings, const struct runtime_function *function)
{
    for (size_t i = 0; findings && i < runtime_function_count; i++) {
        if (!strcmp(runtime_functions[i].name, function->name))
            findings[i] = FINDING_INLINED;
    }
}

/* Returns false if the module lacks `function`, or if its copies would make the measure wrong. */
static bool add_function(struct probe_plan *plan, const struct inlining *inlining,
                         const struct runtime_function *function, const struct elf_symbols *symbols,
                         enum finding *findings)
{
    const struct elf_symbol **matches = runtime_symbols_find(symbols, function->symbol);
    struct inlined_copies copies = inlining_find_copies(inlining, function);
    bool is_usable = matches && !copies.is_in_main_caller;

    array_for_each (copy, copies.literal_copies)
        is_usable &= !copy->is_in_main_caller && allows_missed_calls(function->role);
    if (matches && !is_usable)
        mark_inlined(findings, function);
    add_symbols(plan, inlining, function, matches);
    array_for_each (wrapper, copies.wrappers)
        add_call(plan, function->wrapper, *wrapper);
    if (copies.is_in_minor_caller || copies.literal_copies)
        plan->incomplete_measures = plan->measures;
    inlined_copies_free(&copies);
    arrfree(matches);
    return is_usable;
}

void breakpoint_plans_add(struct probe_plan ***plans, const struct module *module,
                          const struct elf_symbols *symbols, enum finding *findings)
{
    struct module_elf opened = module_open(module);
    struct inlining *inlining =
        inlining_new(module, &opened, symbols, breakpoint_functions, breakpoint_function_count);

    for (size_t next = 0; next < breakpoint_function_count;) {
        struct probe_plan *plan = NEW(struct probe_plan);
        bool is_whole = true;

        *plan = (struct probe_plan){.module = module,
                                    .measures = breakpoint_functions[next].measure,
                                    .uses_breakpoints = true};
        while (next < breakpoint_function_count &&
               breakpoint_functions[next].measure == plan->measures)
            is_whole &=
                add_function(plan, inlining, &breakpoint_functions[next++], symbols, findings);
        if (is_whole)
            arrput(*plans, plan);
        else
            probe_plan_free(plan);
    }
    inlining_free(inlining);
    module_close(&opened);
}
