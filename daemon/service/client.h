/* The asking end of the daemon's socket. Nothing here prints a message. */
#pragma once

#include "service/protocol.h"

/* Returns the socket, or a negative errno. */
int client_connect(const char *state_folder);
/* Puts the reply in a growable array of bytes, with a NUL past its end. Returns 0; -ECANCELED if it
 * is a refusal; -EPROTO for a daemon of another release; or -EPIPE if the daemon has gone. */
int client_ask(int fd, enum request_type type, uint64_t id, uint8_t **reply);
/* The same, checked, into an array of summaries. */
int client_summaries(int fd, struct summary **summaries);
