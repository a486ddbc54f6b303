#include "probes/runtime_plan.h"

#include <sys/param.h>

#include "base/containers.h"
#include "base/text.h"
#include "probes/guarded.h"
#include "probes/inlining.h"
#include "symbols/native_method.h"

/* In a call of JNI's NewObject, the index of the first argument for the Java constructor. */
constexpr size_t FIRST_CONSTRUCTOR_ARGUMENT = 3;

struct planner {
    const struct module *module;
    const struct module_elf *opened;
    const struct elf_symbols *symbols;
    struct placer *placer;
    struct inlining *inlining;
    struct heap_layout heap_layout;
    bool has_heap_layout;
    struct probed_call *calls;
    unsigned incomplete_measures;
    /* Symbols with no site. Each must turn out to call a symbol that has one. */
    struct unprobed_symbol {
        const struct elf_symbol *symbol;
        const struct runtime_function *function;
    } *unprobed;
};

static const struct elf_symbol *find_one(const struct elf_symbols *symbols, const char *pattern)
{
    const struct elf_symbol **matches = runtime_symbols_find(symbols, pattern);
    const struct elf_symbol *first = matches ? matches[0] : NULL;

    arrfree(matches);
    return first;
}

static bool is_deletion(enum role role)
{
    return role == ROLE_DELETE_GLOBAL || role == ROLE_DELETE_WEAK;
}

static struct site_requirements get_requirements(const struct runtime_function *function)
{
    struct site_requirements requirements = {.may_skip_null_check = is_deletion(function->role)};

    for (size_t i = 0; function->arguments[i]; i++)
        requirements.argument_mask |= (unsigned)(function->arguments[i] != '-') << i;
    return requirements;
}

static void set_peek(struct probed_call *call, const struct planner *planner)
{
    struct heap_layout layout = planner->heap_layout;

    call->peek_size = runtime_peek_size(call->runtime);
    if (call->runtime->role != ROLE_COLLECTION_END)
        return;
    call->peek_offset = MIN(layout.used, layout.limit);
    call->peek_size = MAX(layout.used, layout.limit) - call->peek_offset + sizeof(uint64_t);
}

static bool is_probed(const struct planner *planner, enum role role, uint64_t entry)
{
    array_for_each (call, planner->calls) {
        if (call->entry == entry && call->runtime->role == role)
            return true;
    }
    return false;
}

static bool place(struct planner *planner, const struct runtime_function *function,
                  const struct elf_symbol *symbol)
{
    if (is_probed(planner, function->role, symbol->address))
        return true;
    if (!planner->placer || (function->role == ROLE_COLLECTION_END && !planner->has_heap_layout))
        return false;
    struct function_shape shape = placer_explore(planner->placer, symbol);
    struct entry_site *exits =
        function->has_result ? guarded_exit_sites(planner->placer, symbol, &shape) : NULL;
    struct probed_call call = {.runtime = function, .entry = symbol->address};
    bool is_safe = (is_seen_only_at_exit(function) ||
                    guarded_entry_site(planner->placer, symbol, &shape, get_requirements(function),
                                       &call.site)) &&
                   (exits || !function->has_result);

    /* That one may end by jumping to memset, which returns its first argument. */
    if (function->role == ROLE_PINNED_ALLOC)
        guarded_add_tail_calls(planner->placer, symbol, &shape, &exits);
    set_peek(&call, planner);
    if (is_safe) {
        if (!is_seen_only_at_exit(function))
            arrput(planner->calls, call);
        array_for_each (site, exits)
            arrput(planner->calls, ((struct probed_call){.runtime = function,
                                                         .entry = symbol->address,
                                                         .site = *site,
                                                         .is_exit = true}));
    }
    arrfree(exits);
    function_shape_free(&shape);
    return is_safe;
}

static enum finding place_symbols(struct planner *planner, const struct runtime_function *function)
{
    const struct elf_symbol **symbols = runtime_symbols_find(planner->symbols, function->symbol);
    enum finding finding = symbols ? FINDING_UNSAFE : FINDING_ABSENT;

    array_for_each (symbol, symbols) {
        if (place(planner, function, *symbol))
            finding = FINDING_PROBED;
        else
            arrput(planner->unprobed, ((struct unprobed_symbol){*symbol, function}));
    }
    arrfree(symbols);
    /* That function is static, so a stripped ART names it only in its table of native methods. */
    if (function->role == ROLE_NEW_ARRAY && !finding &&
        find_one(planner->symbols, "_ZN3art9JavaVMExt*")) {
        struct elf_symbol method = {
            .address = find_native_method(planner->opened->elf, "newNonMovableArray")};

        if (method.address)
            finding = place(planner, function, &method) ? FINDING_PROBED : FINDING_UNSAFE;
    }
    return finding;
}

/* The form of the function's inner call that this module makes, or NULL. */
static const struct runtime_function *select_inner_call(const struct planner *planner,
                                                        const struct runtime_function *function)
{
    const struct runtime_function *form = function->inner_call;

    while (form && !inlining_has_literal(planner->inlining, form->literal))
        form = form->fallback;
    /* On i386 a jlong before the argument takes two words, which a row cannot express. */
    if (form && planner->module->arch == ARCH_I386 &&
        strlen(form->arguments) > FIRST_CONSTRUCTOR_ARGUMENT + 1)
        return NULL;
    return form;
}

/* Puts a probe on the call instruction, where the callee's arguments are in their own registers. */
static bool place_in_copy(struct planner *planner, const struct runtime_function *function,
                          const struct literal_copy *copy)
{
    const struct runtime_function *form = select_inner_call(planner, function);
    uint64_t *calls =
        form ? inlining_find_inner_calls(planner->inlining, function, copy->container) : NULL;
    bool is_placed = false;

    array_for_each (address, calls) {
        struct probed_call call = {.runtime = form, .entry = *address};

        if (!guarded_call_site(planner->placer, copy->container, *address, copy->reference,
                               &call.site))
            continue;
        set_peek(&call, planner);
        if (!is_probed(planner, form->role, *address))
            arrput(planner->calls, call);
        is_placed = true;
    }
    arrfree(calls);
    return is_placed;
}

/* ART deletes without JNI only those references that it has made without JNI. */
static bool may_miss_internal_deletions(const struct planner *planner, enum role addition)
{
    enum role deletion = addition == ROLE_ADD_GLOBAL ? ROLE_DELETE_GLOBAL : ROLE_DELETE_WEAK;
    const struct runtime_function *function = runtime_functions;

    while (function->role != deletion)
        function++;
    struct inlined_copies copies = inlining_find_copies(planner->inlining, function);
    bool may_miss = copies.literal_copies || !find_one(planner->symbols, function->symbol);
    inlined_copies_free(&copies);
    return may_miss;
}

/* Probes the copies that can be probed. Returns false if the others would make the measure wrong.
 */
static bool cover_copies(struct planner *planner, const struct runtime_function *function,
                         const struct inlined_copies *copies)
{
    bool is_covered = !copies->is_in_main_caller;
    bool misses_some_calls = copies->is_in_minor_caller;

    array_for_each (wrapper, copies->wrappers)
        is_covered &= place(planner, function->wrapper, *wrapper);
    array_for_each (copy, copies->literal_copies) {
        if (place_in_copy(planner, function, copy))
            continue;
        is_covered &= !copy->is_in_main_caller;
        misses_some_calls = true;
    }
    if (!misses_some_calls)
        return is_covered;
    planner->incomplete_measures |= function->measure;
    /* For the deletion of references, place_only_wrappers() makes up. */
    return is_covered && (allows_missed_calls(function->role) || is_deletion(function->role));
}

/* Counts only the references that are made through JNI. */
static enum finding place_only_wrappers(struct planner *planner,
                                        const struct runtime_function *function)
{
    planner->incomplete_measures |= function->measure;
    enum finding finding = place_symbols(planner, function->wrapper);
    return finding || !find_one(planner->symbols, function->symbol) ? finding : FINDING_INLINED;
}

static enum finding place_with_copies(struct planner *planner,
                                      const struct runtime_function *function)
{
    bool is_addition = function->role == ROLE_ADD_GLOBAL || function->role == ROLE_ADD_WEAK;
    bool is_absent = !find_one(planner->symbols, function->symbol);

    if (is_addition && (is_absent || may_miss_internal_deletions(planner, function->role)))
        return place_only_wrappers(planner, function);
    size_t old_call_count = arrlenu(planner->calls);
    enum finding finding = place_symbols(planner, function);
    struct inlined_copies copies = inlining_find_copies(planner->inlining, function);
    /* A function that is inlined into every caller need not exist on its own. */
    bool has_only_copies =
        is_absent &&
        (copies.wrappers || (copies.literal_copies && select_inner_call(planner, function)));

    if (planner->placer && (finding == FINDING_PROBED || has_only_copies)) {
        bool is_covered = cover_copies(planner, function, &copies);

        finding = is_covered || function->is_optional ? FINDING_PROBED : FINDING_INLINED;
    }
    if (finding == FINDING_INLINED)
        arrsetlen(planner->calls, old_call_count);
    inlined_copies_free(&copies);
    return finding;
}

static enum finding place_function(struct planner *planner, const struct runtime_function *function)
{
    size_t old_unprobed_count = arrlenu(planner->unprobed);
    enum finding finding = place_with_copies(planner, function);

    if (finding == FINDING_PROBED || !function->fallback ||
        place_with_copies(planner, function->fallback) != FINDING_PROBED)
        return finding;
    arrsetlen(planner->unprobed, old_unprobed_count);
    return FINDING_PROBED;
}

/* A deleting destructor needs no probe if it calls the one that has. */
static bool leads_to_probe(const struct planner *planner, const struct unprobed_symbol *unprobed)
{
    enum role role = unprobed->function->role;

    if (role != ROLE_DEX_CLOSE && role != ROLE_BITMAP_DESTROY)
        return false;
    array_for_each (callee, planner->symbols->list) {
        if (is_probed(planner, role, callee->address) &&
            inlining_has_call(planner->inlining, unprobed->symbol, callee))
            return true;
    }
    return false;
}

/* Half of a measure would give wrong figures, as when objects are seen to come but not to go. */
static unsigned whole_measures(const struct planner *planner, const enum finding *findings)
{
    unsigned probed_roles = 0, measures = 0, broken = 0;

    for (size_t i = 0; i < runtime_function_count; i++)
        probed_roles |= (unsigned)(findings[i] == FINDING_PROBED) << runtime_functions[i].role;
    for (size_t i = 0; i < runtime_function_count; i++) {
        const struct runtime_function *function = &runtime_functions[i];
        bool is_missing = !(probed_roles >> function->role & 1) || findings[i] == FINDING_INLINED;

        measures |= function->measure;
        broken |= is_missing && !function->is_optional ? function->measure : 0;
    }
    array_for_each (unprobed, planner->unprobed) {
        if (!unprobed->function->is_optional && !leads_to_probe(planner, unprobed))
            broken |= unprobed->function->measure;
    }
    if (broken & MEASURE_LARGE_OBJECTS)
        broken |= MEASURE_ARRAYS;
    return measures & ~broken;
}

static struct probe_plan *plan_of(const struct planner *planner, unsigned measures)
{
    struct probe_plan *plan = NEW(struct probe_plan);

    *plan = (struct probe_plan){.module = planner->module,
                                .measures = measures,
                                .incomplete_measures = planner->incomplete_measures & measures,
                                .heap_layout = planner->heap_layout};
    array_for_each (call, planner->calls) {
        if (!(call->runtime->measure & measures))
            continue;
        arrput(plan->calls, *call);
        probe_plan_add_address(plan, PROBE_RUNTIME, call->site.address);
    }
    return plan;
}

static bool may_be_runtime(const struct elf_symbols *symbols)
{
    array_for_each (symbol, symbols->list) {
        if (text_starts_with(symbol->name, "_ZN3art") ||
            text_starts_with(symbol->name, "_ZN7android6Bitmap") ||
            text_starts_with(symbol->name, "_ZN11GraphicsJNI"))
            return true;
    }
    return false;
}

struct runtime_plans runtime_plans_new(const struct module *module, const struct module_elf *opened,
                                       const struct elf_symbols *symbols, enum finding *findings)
{
    struct planner planner = {.module = module, .opened = opened, .symbols = symbols};
    struct runtime_plans plans = {0};

    if (!may_be_runtime(symbols))
        return plans;
    enum finding *found = findings ?: must_calloc(runtime_function_count, sizeof(*found));
    planner.placer = placer_new(module);
    /* Without a placer nothing is probed here, so the search of the code is spared. */
    planner.inlining = inlining_new(module, opened, symbols, runtime_functions,
                                    planner.placer ? runtime_function_count : 0);
    planner.has_heap_layout =
        planner.placer &&
        find_heap_layout(planner.placer, find_one(symbols, "_ZNK3art2gc4Heap14GetTotalMemoryEv"),
                         find_one(symbols, "_ZN3art2gc4Heap17SetIdealFootprintE?"),
                         &planner.heap_layout);
    for (size_t i = 0; i < runtime_function_count; i++)
        found[i] = place_function(&planner, &runtime_functions[i]);

    unsigned measures = whole_measures(&planner, found);
    plans.general = plan_of(&planner, measures & ~(unsigned)MEASURE_REFERENCES);
    plans.general->dex_descriptor = elf_symbols_data(symbols, "__dex_debug_descriptor");
    plans.general->jit_descriptor = elf_symbols_data(symbols, "__jit_debug_descriptor");
    plans.general->has_graphics =
        find_one(symbols, "_ZN7android6Bitmap*") || find_one(symbols, "_ZN11GraphicsJNI*");
    if (measures & MEASURE_REFERENCES)
        plans.references = plan_of(&planner, MEASURE_REFERENCES);
    if (!findings)
        free(found);
    arrfree(planner.calls);
    arrfree(planner.unprobed);
    inlining_free(planner.inlining);
    placer_free(planner.placer);
    return plans;
}

bool is_runtime_library(const char *path)
{
    static const char *const names[] = {"libart.so", "libartd.so", "libdexfile.so", "libhwui.so",
                                        "libandroid_runtime.so"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (text_starts_with(text_base_name(path), names[i]))
            return true;
    }
    return false;
}
