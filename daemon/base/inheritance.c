#include "base/inheritance.h"

#include <stddef.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

static struct {
    sigset_t mask;
    struct sigaction on_child;
    struct rlimit files;
} original;

void inheritance_allow_many_files(void)
{
    getrlimit(RLIMIT_NOFILE, &original.files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){original.files.rlim_max, original.files.rlim_max});
}

int inheritance_take_signals(const sigset_t *more)
{
    sigset_t wanted, blocked;
    struct sigaction on_hangup;

    sigemptyset(&wanted);
    wanted = more ? *more : wanted;
    sigaddset(&wanted, SIGINT);
    sigaddset(&wanted, SIGTERM);
    /* Under nohup it is ignored, and must stay so. */
    if (!sigaction(SIGHUP, NULL, &on_hangup) && on_hangup.sa_handler != SIG_IGN)
        sigaddset(&wanted, SIGHUP);
    blocked = wanted;
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, &original.mask);
    /* If it were ignored, no child could be waited for. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &original.on_child);
    inheritance_allow_many_files();
    return signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
}

void inheritance_restore(void)
{
    setrlimit(RLIMIT_NOFILE, &original.files);
    sigaction(SIGCHLD, &original.on_child, NULL);
    sigprocmask(SIG_SETMASK, &original.mask, NULL);
}
