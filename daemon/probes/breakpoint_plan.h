/* Where a 32-bit ARM module gets hardware breakpoints. They sit on entries, and change no code. */
#pragma once

#include "probes/runtime_plan.h"

/* Appends a plan for each measure, since a CPU may have slots for only some. `findings`, unless
 * NULL, is that of runtime_plans_new(), and gets the functions whose inlined copies prevent a plan.
 */
void breakpoint_plans_add(struct probe_plan ***plans, const struct module *module,
                          const struct elf_symbols *symbols, enum finding *findings);
