/* Runs the call frame instructions of DWARF 5, section 6.4.2, in a fixed amount of memory. libdw
 * sizes its tables by the register numbers in the file, so one damaged byte costs it gigabytes. */
#pragma once

#include "unwind/cfi_table.h"
#include "unwind/rule.h"

/* For the caller to free; NULL if the instructions are damaged. `fde` is an entry of `table`. */
struct frame_rule *cfi_program_compute_rule(const struct cfi_table *table, const struct fde *fde,
                                            uint64_t address, const struct abi *abi);
