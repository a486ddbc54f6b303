/* Finds fields of the kernel's task_struct with no BTF, in copies of tasks whose values we know.
 * Both arguments are shared with BPF. What is not found stays 0. */
#pragma once

#include "event.h"

/* While the `calibrate` program is attached. */
void calibrate_registers(struct task_copy *copy, struct task_layout *layout);
/* Without it, how a process ended is known only while it is a zombie. */
void calibrate_exit_code(struct task_copy *copy, struct task_layout *layout);
