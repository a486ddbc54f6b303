#pragma once

#include <stddef.h>

#include "base/arch.h"
#include "event.h"

void registers_from_kernel(struct registers *registers, const struct kernel_regs *regs);
/* Which word of `struct kernel_regs` a register of a 64-bit process is. */
size_t kernel_register_index(uint8_t number);
