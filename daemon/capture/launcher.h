/* Starts a command under ptrace, and holds each of its processes at fork, exec and library load
 * until their probes are in place. Nothing is ever written to a tracee.
 *
 * All calls must come from one thread. When that thread ends, the kernel lets every tracee go. */
#pragma once

#include "capture/targets.h"

struct launcher;

/* Returns NULL, after a message, unless the command has reached its first instruction. */
struct launcher *launcher_new(struct targets *targets, char *const command[]);
void launcher_free(struct launcher *launcher);

/* Deals with every stop and exit that is waiting. */
void launcher_poll(struct launcher *launcher);
pid_t launcher_pid(const struct launcher *launcher);
/* The command's wait status, or -1 while it runs. */
int launcher_status(const struct launcher *launcher);
