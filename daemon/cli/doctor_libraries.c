#include "cli/doctor_libraries.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/log.h"
#include "base/units.h"
#include "capture/selection.h"
#include "capture/translation.h"
#include "model/words.h"
#include "probes/breakpoint_plan.h"
#include "probes/runtime_plan.h"
#include "space/breakdown.h"
#include "symbols/files.h"
#include "symbols/registry.h"
#include "view/json.h"
#include "view/print.h"

static const char *const finding_names[] = {"absent", "found", "probed", "inlined"};

struct measure_masks {
    unsigned measured;
    unsigned incomplete;
};

/* The two tables of references, which breakpoints count apart, are listed as one measure. */
static unsigned merge_reference_measures(unsigned measures)
{
    return measures & MEASURES_OF_REFERENCES ? MEASURE_REFERENCES : measures;
}

static void add_plan_measures(struct measure_masks *masks, const struct probe_plan *plan)
{
    if (!plan)
        return;
    masks->measured |= merge_reference_measures(plan->measures);
    masks->incomplete |= merge_reference_measures(plan->incomplete_measures);
}

static json_t *describe_runtime(const enum finding *findings, struct measure_masks masks,
                                json_t *library)
{
    json_t *functions = json_object(), *measured = json_object();
    json_t *lower_bounds = json_object();

    for (size_t i = 0; i < runtime_function_count; i++) {
        const struct runtime_function *function = &runtime_functions[i];
        const char *key = measure_terms[__builtin_ctz(function->measure)].key;

        if (!findings[i])
            continue;
        json_object_set_new(measured, key, json_boolean(masks.measured & function->measure));
        json_object_set_new(lower_bounds, key, json_boolean(masks.incomplete & function->measure));
    }
    /* Of a measure that this library has nothing of, nothing is missing from it. */
    for (size_t i = 0; i < runtime_function_count; i++) {
        if (json_object_get(measured,
                            measure_terms[__builtin_ctz(runtime_functions[i].measure)].key))
            json_object_set_new(functions, runtime_functions[i].name,
                                json_string(finding_names[findings[i]]));
    }
    json_object_set_new(library, "measures", measured);
    json_object_set_new(library, "lower_bounds", lower_bounds);
    json_object_set_new(library, "functions", functions);
    return library;
}

static void add_breakpoint_measures(struct measure_masks *masks, const struct module *module,
                                    const struct elf_symbols *symbols, enum finding *findings)
{
    struct probe_plan **plans = NULL;

    breakpoint_plans_add(&plans, module, symbols, findings);
    array_for_each (plan, plans) {
        add_plan_measures(masks, *plan);
        probe_plan_free(*plan);
    }
    arrfree(plans);
}

/* Appends to `libraries`, if the module has anything for us. */
static void examine(const struct module *module, void *libraries)
{
    struct module_elf opened = module_open(module);
    struct elf_symbols symbols = elf_symbols_load(&opened);
    enum finding *findings = must_calloc(runtime_function_count, sizeof(*findings));
    struct runtime_plans plans = runtime_plans_new(module, &opened, &symbols, findings);
    struct probe_plan *heap = allocator_plan_new(module, &symbols, true);
    json_t *library = json_pack("{so ss? sb}", "path", json_text(module->path), "allocator",
                                heap ? heap->allocator : NULL, "can_be_probed",
                                module->arch != ARCH_ARM && module->arch != ARCH_UNKNOWN);
    struct measure_masks masks = {0};

    add_plan_measures(&masks, plans.general);
    add_plan_measures(&masks, plans.references);
    if (module->arch == ARCH_ARM)
        add_breakpoint_measures(&masks, module, &symbols, findings);
    describe_runtime(findings, masks, library);
    if (heap || json_object_size(json_object_get(library, "measures")))
        json_array_append(libraries, library);
    json_decref(library);
    probe_plan_free(heap);
    probe_plan_free(plans.general);
    probe_plan_free(plans.references);
    free(findings);
    elf_symbols_free(&symbols);
    module_close(&opened);
}

static void print_library(json_t *library)
{
    const char *key, *allocator = json_string_value(json_object_get(library, "allocator"));
    json_t *value;

    print_line(stdout, "%s%s", json_string_value(json_object_get(library, "path")),
               json_is_true(json_object_get(library, "can_be_probed"))
                   ? ""
                   : " (no uprobes: only what hardware breakpoints can tell)");
    if (allocator)
        print_line(stdout, "  allocator     %s", allocator);
    json_object_foreach (json_object_get(library, "measures"), key, value) {
        json_t *is_lower_bound = json_object_get(json_object_get(library, "lower_bounds"), key);

        print_line(stdout, "  %-12s  %s%s", json_is_true(value) ? "measured" : "NOT measured", key,
                   json_is_true(is_lower_bound) ? " (a lower bound: some calls run inlined copies)"
                                                : "");
    }
    json_object_foreach (json_object_get(library, "functions"), key, value)
        print_line(stdout, "    %-7s  %s", json_string_value(value), key);
}

/* Takes `libraries` over. */
static void deliver(json_t *libraries, json_t *json)
{
    size_t index;
    json_t *library;

    if (json) {
        json_object_set_new(json, "libraries", libraries);
        return;
    }
    json_array_foreach (libraries, index, library)
        print_library(library);
    if (!json_array_size(libraries))
        puts("No allocator, ART or bitmap library was found.");
    json_decref(libraries);
}

int doctor_folder(const char *folder, json_t *json)
{
    json_t *libraries = json_array();
    int error = for_each_module_under(folder, examine, libraries);

    if (error)
        json_decref(libraries);
    else
        deliver(libraries, json);
    return error;
}

/* The lines of dumpsys's "App Summary" that one of our regions answers to. */
static const struct {
    const char *label;
    enum region region;
} summary_lines[] = {
    {"Java Heap:", REGION_JAVA_HEAP}, {"Native Heap:", REGION_NATIVE_HEAP}, {"Code:", REGION_CODE},
    {"Stack:", REGION_THREAD_STACKS}, {"Graphics:", REGION_GRAPHICS},
};

static char *run_dumpsys(pid_t pid)
{
    char command[64], *text = NULL;
    size_t size;

    snprintf(command, sizeof(command), "dumpsys meminfo %d 2>/dev/null", pid);
    FILE *pipe = popen(command, "re");
    if (pipe && getdelim(&text, &size, '\0', pipe) < 0 && text)
        *text = '\0';
    if (pipe)
        pclose(pipe);
    return text;
}

/* "Java Heap:  PSS", and from Android 11 also the RSS, in KiB. */
static void compare_with_dumpsys(const struct snapshot *snapshot, json_t *json)
{
    struct breakdown breakdown = breakdown_of(snapshot->spans, true);
    char *text = run_dumpsys(snapshot->pid);
    const char *summary = text ? strstr(text, "App Summary") : NULL;
    json_t *rows = summary ? json_array() : json_null();

    if (!json)
        printf(summary ? "\n%-14s %14s %14s %14s\n"
                       : "\ndumpsys meminfo gives nothing to compare with.\n",
               "", "Our resident", "dumpsys PSS", "dumpsys RSS");
    for (size_t i = 0; summary && i < COUNT_OF(summary_lines); i++) {
        const char *line = strstr(summary, summary_lines[i].label);
        char *end;

        if (!line)
            continue;
        uint64_t ours = breakdown.regions[summary_lines[i].region].resident_plus_1 - 1;
        uint64_t pss = strtoull(line + strlen(summary_lines[i].label), &end, 10) * KIB;
        end += strspn(end, " ");
        bool has_rss = *end >= '0' && *end <= '9';
        uint64_t rss = has_rss ? strtoull(end, NULL, 10) * KIB : 0;

        json_array_append_new(
            rows, json_pack("{ss so so so}", "region", region_terms[summary_lines[i].region].key,
                            "resident_bytes", json_count(ours), "pss_bytes", json_count(pss),
                            "rss_bytes", json_count_if(has_rss, rss)));
        if (!json)
            printf("%-14s %14s %14s %14s\n", summary_lines[i].label, format_size(ours).text,
                   format_size(pss).text, has_rss ? format_size(rss).text : "-");
    }
    if (json)
        json_object_set(json, "dumpsys", rows);
    json_decref(rows);
    free(text);
    breakdown_free(&breakdown);
}

int doctor_process(pid_t pid, json_t *json)
{
    int error = selection_check_pid(pid);
    pid_t tid = proc_live_thread(pid);
    struct snapshot *snapshot = error ? NULL : snapshot_take(pid, tid, SNAPSHOT_THOROUGH);

    if (!snapshot)
        return error ?: log_errno("cannot read the map of process %d", pid);
    struct module_registry *modules = module_registry_new();
    struct root root = root_open(tid);
    const struct module *last = NULL;
    json_t *libraries = json_array();

    array_for_each (entry, snapshot->maps.entries) {
        const struct module *module = entry->protection & PROT_EXEC
                                          ? module_registry_find(modules, tid, root.folder, entry)
                                          : NULL;

        if (module && module != last)
            examine(last = module, libraries);
    }
    deliver(libraries, json);
    if (json)
        json_object_set_new(json, "translated", json_boolean(runs_translated_arm(&snapshot->maps)));
    else if (runs_translated_arm(&snapshot->maps))
        puts("\nIts " TRANSLATED_ARM_EXPLANATION ".");
    compare_with_dumpsys(snapshot, json);
    root_close(&root);
    module_registry_free(modules);
    snapshot_free(snapshot);
    return 0;
}
