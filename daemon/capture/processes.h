/* The drain's table of processes, kept up to date by notices. */
#pragma once

#include "capture/process.h"
#include "capture/shared.h"

struct processes;

/* `journal` is NULL in a watch. `launched` says that processes are held at exec, and so traced from
 * their start. */
struct processes *processes_new(struct capture *capture, struct journal *journal, bool launched);
void processes_free(struct processes *processes);

void processes_apply(struct processes *processes, struct notice *notice);
/* For a child of vfork, its parent. NULL for a process that we do not follow. */
struct process *processes_find(struct processes *processes, pid_t pid);
void processes_flush(struct processes *processes, uint64_t time_ns, bool is_last);
/* Brings the journals' counts of lost events up to date. In a watch `only` may name one process. */
void processes_count_losses(struct processes *processes, struct process *only);
/* An event of this process has just been handled. */
void processes_note_event(struct processes *processes, struct process *process,
                          const struct event *event, uint64_t time_ns);

/* Tells the supervisor the state of the throttle on its references. */
void processes_throttle(struct processes *processes, const struct process *process);
