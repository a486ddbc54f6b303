/* The folder that the daemon keeps its socket and files in. */
#pragma once

#include "base/output_file.h"
#define SOCKET_FILE "socket"
#define PID_FILE "daemon.pid"
#define LOG_FILE "daemon.log"
#define ALERTS_FILE "alerts.jsonl"
#define METRICS_FILE "metrics.prom"

const char *state_folder_default(void);
/* Makes the folder if need be, checks that nobody else can write to it, makes it the working
 * folder, and locks it until we exit. On the way it follows no link that another user may have
 * planted. Returns a negative errno after a message. */
int state_folder_enter(const char *path);
/* Opens or makes a plain file of ours in the working folder, for appending. No message. */
int state_file_open(const char *name);
/* What an error from that means, in words. */
const char *state_file_error(int error);
