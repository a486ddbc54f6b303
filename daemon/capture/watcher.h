/* The supervisor of a watch: the thread that finds processes as they come, keeps an eye on them
 * through /proc, and sees them end. */
#pragma once

#include "capture/shared.h"

struct watcher;

/* The drain gets a NOTICE_READY after the first look at every process. */
struct watcher *watcher_new(struct capture *capture);
/* Removes every probe, and tells the drain to stop. */
void watcher_free(struct watcher *watcher);

/* Any thread may call these. The first waits, and returns NULL or else why it cannot be done. */
const char *watcher_trace(struct capture *capture, pid_t pid, bool is_on);
/* The process is in trouble: charge its mappings from now on, and perhaps trace its malloc. */
void watcher_look_closer(struct capture *capture, pid_t pid, bool traces);
