/* Waits for a pipe or a terminal to take output. The signals that stop us are blocked and read from
 * a signalfd, so none of them would interrupt a write. Any thread may call this. */
#pragma once

#include <stdint.h>

/* For the caller that reads a stop signal, which is then no longer pending. */
void note_stop_request(void);
/* Whether we have been asked to stop, and a wait that began at `start_ns` has lasted too long. */
bool is_wait_over(uint64_t start_ns);
/* Returns false if is_wait_over() first. After true, PIPE_BUF bytes can be written at once. */
bool wait_until_writable(int fd);
/* The same for a message, which a descriptor that does not block may drop. */
bool wait_for_stderr(void);
