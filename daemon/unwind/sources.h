/* Which source of unwind information speaks for an address. */
#pragma once

#include "symbols/module.h"
#include "unwind/rule.h"

/* `address` is a pc, or a return address less one. For the caller to free; NULL if none does. */
struct frame_rule *find_frame_rule(const struct module *module, uint64_t address, bool is_thumb);
