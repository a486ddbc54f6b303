/* Unwind rules for 32-bit ARM and Thumb code that has no table, which on Linux is most. They come
 * from following the code to its return, so they need no symbol either. */
#pragma once

#include "symbols/module.h"
#include "unwind/rule.h"

/* With `after_call`, lr no longer holds the return address. For the caller to free; NULL if no way
 * to a return was found. */
struct frame_rule *epilogue_rule_at(const struct module *module, uint32_t address, bool is_thumb,
                                    bool after_call);
/* Whether the instruction before `address` is a call, as it is before every true return address. */
bool follows_arm_call(const struct module *module, uint32_t address, bool is_thumb);
