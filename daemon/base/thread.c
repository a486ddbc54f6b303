#include "base/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;

    errno = pthread_create(&thread, NULL, run, argument);
    if (errno) {
        log_errno("cannot start the %s thread", name);
        quick_exit(EXIT_FAILURE);
    }
    pthread_setname_np(thread, name);
    return thread;
}
