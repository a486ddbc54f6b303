/* One plan's probes in one process. */
#pragma once

#include "capture/programs.h"

struct attachment;

/* `tid` is a live thread of the process. Returns NULL and sets errno if the kernel refuses. */
struct attachment *attachment_new(struct programs *programs, const struct probe_plan *plan,
                                  pid_t pid, pid_t tid);

/* The kernel keeps a process's probes only while the thread that they were placed through lives.
 * This hands them to another. Without links, calls made in between are missed. */
int attachment_anchor(struct attachment *attachment, pid_t tid);

/* Removing a probe waits for a grace period, so this only starts the removal... */
void attachment_free(struct attachment *attachment);
/* ...and this waits until all that were started have ended. */
void attachments_wait(void);
