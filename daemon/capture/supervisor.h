/* The thread that starts or finds the targets, places their probes and sees them end. All that
 * can be slow in the kernel happens here, so that the drain never waits for it. */
#pragma once

#include "capture/selection.h"
#include "capture/shared.h"

struct supervisor;

struct command_outcome {
    pid_t pid;  /* 0 if there is no command */
    int status; /* its wait status, or -1 while it runs */
};

/* Returns once every probe is live, the command has started, or that has failed. `pids` are
 * from selection_resolve(). Whatever happens, the drain gets its NOTICE_STOP in the end. */
struct supervisor *supervisor_new(struct capture *capture, const struct selection *selection,
                                  const pid_t *pids);

void supervisor_free(struct supervisor *supervisor);

bool supervisor_started(const struct supervisor *supervisor);
/* The allocators that were probed at the start, in words. */
const char *supervisor_probes(const struct supervisor *supervisor);
struct command_outcome supervisor_command(const struct supervisor *supervisor);
/* Readable once every target has ended. */
int supervisor_done_fd(const struct supervisor *supervisor);
/* Ends the thread. The targets run on. */
void supervisor_stop(struct supervisor *supervisor);
