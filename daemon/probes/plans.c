#include "probes/plans.h"

#include "base/containers.h"
#include "probes/breakpoint_plan.h"
#include "probes/runtime_plan.h"

struct probe_plan **probe_plans_new(const struct module *module, bool return_probes)
{
    /* Compiled Java holds nothing to probe, and its symbols are costly to unpack. The linker of
     * Android 6 exports a malloc that only the linker itself calls. */
    if (module->is_java || module->is_bionic_linker)
        return NULL;
    struct module_elf opened = module_open(module);
    struct elf_symbols symbols = elf_symbols_load(&opened);
    struct runtime_plans runtime = runtime_plans_new(module, &opened, &symbols, NULL);
    struct probe_plan *found[] = {allocator_plan_new(module, &symbols, return_probes),
                                  runtime.general, runtime.references};
    struct probe_plan **plans = NULL;

    for (size_t i = 0; i < COUNT_OF(found); i++) {
        if (found[i])
            arrput(plans, found[i]);
    }
    if (runtime.general && module->arch == ARCH_ARM)
        breakpoint_plans_add(&plans, module, &symbols, NULL);
    elf_symbols_free(&symbols);
    module_close(&opened);
    return plans;
}
