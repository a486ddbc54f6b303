#pragma once

#include "probes/plan.h"

/* All of a module's plans, as an array for the caller to arrfree; the allocator's comes first. */
struct probe_plan **probe_plans_new(const struct module *module, bool return_probes);
