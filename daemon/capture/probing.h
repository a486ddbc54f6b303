/* Places and removes one target's uprobes. */
#pragma once

#include "capture/target.h"

/* NULL for a module with nothing to probe. They last as long as it does. */
struct probe_plan **probing_plans(const struct targets *targets, const struct module *module);
bool probing_wants(const struct targets *targets, const struct target *target,
                   const struct probe_plan *plan);
/* Tells the drain of the module's plans, and probes those that are wanted. */
void probing_use_plans(struct targets *targets, struct target *target, const struct module *module,
                       const struct map_entry *mapping);
/* Tells the drain that its probes are live. */
void probing_announce(struct targets *targets, const struct target *target,
                      const struct probed_module *probed);
/* Its calls are reported no more. Uprobes stay, for the next program. */
void probing_unmap(struct targets *targets, const struct target *target,
                   struct probed_module *probed);
bool probing_has_allocator(const struct target *target);
void probing_throttle(struct targets *targets, struct target *target, enum throttle_state state);
/* The thread that the probes hung on has gone, and `target->anchor` is its heir. */
void probing_move(struct targets *targets, struct target *target);
void probing_after_exec(struct targets *targets, struct target *target);
void probing_remove(struct targets *targets, struct target *target, bool only_allocators);
