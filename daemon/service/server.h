/* Answers clients, each on a thread of its own, so that one which stalls holds up no other. */
#pragma once

#include "flight/watch.h"
#include "service/store.h"

/* Past this many, the one that has been silent longest is sent away. */
#define MOST_CLIENTS 32

struct server;

/* `store` may be NULL, and then nothing can be saved. */
struct server *server_new(struct watch *watch, struct store *store);
/* On a socket in the working folder. Returns a negative errno after a message. */
int server_listen(struct server *server);
/* Takes a connected socket over. */
void server_adopt(struct server *server, int fd);
/* The watch must still be running. */
void server_free(struct server *server);
