/* Which probes a module gets, if it is ART or a bitmap library. */
#pragma once

#include "probes/plan.h"

enum finding {
    FINDING_ABSENT,
    FINDING_UNSAFE, /* the symbol is there, but no place for its probe */
    FINDING_PROBED,
    FINDING_INLINED, /* its measure would miss calls that run an inlined copy */
};

/* References have a plan of their own, so that their probes can be removed alone. Either may be
 * NULL. */
struct runtime_plans {
    struct probe_plan *general;
    struct probe_plan *references;
};

/* `findings`, unless NULL, gets one entry for each of `runtime_functions`. */
struct runtime_plans runtime_plans_new(const struct module *module, const struct module_elf *opened,
                                       const struct elf_symbols *symbols, enum finding *findings);
/* Goes by the name alone, for a process whose libraries are not otherwise worth opening. */
bool is_runtime_library(const char *path);
