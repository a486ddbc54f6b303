#include "base/mailbox.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"

void mailbox_init(struct mailbox *mailbox)
{
    *mailbox = (struct mailbox){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    if (mailbox->fd < 0) {
        log_errno("cannot make an eventfd");
        quick_exit(EXIT_FAILURE);
    }
}

void mailbox_destroy(struct mailbox *mailbox, void (*free_item)(void *))
{
    array_for_each (item, mailbox->items)
        free_item(*item);
    arrfree(mailbox->items);
    close(mailbox->fd);
}

void mailbox_post(struct mailbox *mailbox, void *item)
{
    pthread_mutex_lock(&mailbox->lock);
    if (!mailbox->items)
        eventfd_write(mailbox->fd, 1);
    arrput(mailbox->items, item);
    pthread_mutex_unlock(&mailbox->lock);
}

void **mailbox_take(struct mailbox *mailbox)
{
    eventfd_t ignored;

    pthread_mutex_lock(&mailbox->lock);
    void **items = mailbox->items;
    mailbox->items = NULL;
    if (items)
        eventfd_read(mailbox->fd, &ignored);
    pthread_mutex_unlock(&mailbox->lock);
    return items;
}

void **mailbox_wait(struct mailbox *mailbox)
{
    void **items;

    while (!(items = mailbox_take(mailbox)))
        poll(&(struct pollfd){.fd = mailbox->fd, .events = POLLIN}, 1, -1);
    return items;
}
