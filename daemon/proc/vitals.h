/* The figures of a process that /proc gives without walking its mappings. */
#pragma once

#include <sys/types.h>

#include "trace/record.h"

/* Returns false if the process has gone. `tid` is a live thread. */
bool vitals_read(pid_t pid, pid_t tid, struct vitals_record *vitals);
/* The most that the machine and its cgroups have left for it, swap included; 0 if unknown. */
uint64_t vitals_available_memory(pid_t tid);
