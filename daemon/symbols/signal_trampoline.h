/* The code to which a signal handler returns. It is known by its instructions, since a stripped
 * libc has no symbol for it, and arm64's vDSO no unwind table. */
#pragma once

#include "symbols/module.h"

bool is_signal_trampoline(const struct module *module, uint64_t address);
