/* Tells bpf/runtime.bpf.c what to do at each of a plan's probes, in one process. */
#pragma once

#include "capture/programs.h"

/* Returns a negative errno, with no message. Calling it again changes `with_stacks`. */
int sites_set(struct programs *programs, const struct probe_plan *plan, pid_t pid, uint64_t bias,
              bool with_stacks);
void sites_remove(struct programs *programs, const struct probe_plan *plan, pid_t pid,
                  uint64_t bias);
