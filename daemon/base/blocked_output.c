#include "base/blocked_output.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/units.h"

constexpr uint64_t STALL_TIMEOUT_NS = 2 * NS_PER_SECOND;
constexpr int SIGNAL_POLL_MS = 100;

static _Atomic bool is_stop_requested;
/* Each later write to it would otherwise wait as long again. */
static _Atomic int stalled_fd = -1;

void note_stop_request(void)
{
    is_stop_requested = true;
}

bool is_wait_over(uint64_t start_ns)
{
    sigset_t pending;

    if (awake_time_ns() < start_ns + STALL_TIMEOUT_NS)
        return false;
    sigpending(&pending);
    return is_stop_requested || sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
           sigismember(&pending, SIGHUP);
}

bool wait_until_writable(int fd)
{
    struct pollfd output = {.fd = fd, .events = POLLOUT};
    uint64_t start_ns = awake_time_ns();

    /* An error counts as ready, so that the write reports it. */
    while (poll(&output, 1, fd == stalled_fd ? 0 : SIGNAL_POLL_MS) <= 0) {
        if (fd == stalled_fd || is_wait_over(start_ns)) {
            stalled_fd = fd;
            return false;
        }
    }
    return true;
}

bool wait_for_stderr(void)
{
    return fcntl(STDERR_FILENO, F_GETFL) & O_NONBLOCK || wait_until_writable(STDERR_FILENO);
}
