#pragma once

#include "capture/programs.h"

/* Does a process under seccomp, as every Android app is, survive a return probe? On some x86-64
 * kernels from 6.11 it does not, so a child of our own tries first. */
bool self_test_return_probes(struct programs *programs);
/* How many hardware breakpoints a thread can have; 0 if they do not work. */
unsigned self_test_breakpoints(struct programs *programs);
