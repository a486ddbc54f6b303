/* A queue of pointers from any thread to one reader. Posting never waits for the reader. */
#pragma once

#include <pthread.h>

struct mailbox {
    pthread_mutex_t lock;
    void **items;
    int fd; /* readable while something waits */
};

void mailbox_init(struct mailbox *mailbox);
void mailbox_destroy(struct mailbox *mailbox, void (*free_item)(void *));
void mailbox_post(struct mailbox *mailbox, void *item);
/* Both return all that waits, oldest first, in an array for the caller to arrfree. */
void **mailbox_take(struct mailbox *mailbox);
void **mailbox_wait(struct mailbox *mailbox);
