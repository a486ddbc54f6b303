/* Turns each event into a call, a return or a fault in its process's ledger. */
#pragma once

#include "capture/processes.h"

struct event_handler;

struct event_handler *event_handler_new(struct capture *capture, struct processes *processes);
void event_handler_free(struct event_handler *handler);

void event_handle(struct event_handler *handler, const struct event *event);
/* Call this after any notice, which may have ended a thread or a process. */
void event_handler_forget(struct event_handler *handler);
