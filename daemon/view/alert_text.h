/* What the daemon says of a process, in one line each. All are for the caller to free. */
#pragma once

#include "model/model.h"

/* describe_risk(), and for the address space its figures and the likely cause. */
char *describe_change(const struct risk_record *change, const struct model_process *process);
char *describe_oom(const struct record *error);
char *describe_tracing(const struct model_process *process);
/* "killed by signal 9 (Killed)" */
char *describe_ending(const struct process_record *record);
/* How it ended, and its last figures. */
char *describe_death(const struct model_process *process);
