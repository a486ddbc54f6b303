#include "capture/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/thread.h"
#include "base/units.h"
#include "capture/launcher.h"
#include "capture/sampling.h"
#include "capture/self_test.h"
#include "proc/proc.h"

#define NAME_SEARCH_MS 250

enum {
    POLL_REQUESTS,
    POLL_CHILDREN,
    POLL_FIRST_PROCESS
};

struct supervisor {
    struct capture *capture;
    const struct selection *selection;
    const pid_t *first_pids;
    struct targets *targets;
    struct launcher *launcher;
    /* From POLL_FIRST_PROCESS on, a pidfd for each of `watched`. */
    struct pollfd *fds;
    pid_t *watched;
    uint64_t next_search_ns;
    bool has_omitted_match;
    bool stopping;

    pthread_t thread;
    sem_t ready;
    int done_fd;
    bool started;
    bool joined;
    char *probes;
    pid_t command_pid;
    _Atomic int command_status;
};

static void add_fd(struct supervisor *supervisor, int fd)
{
    arrput(supervisor->fds, ((struct pollfd){.fd = fd, .events = POLLIN}));
}

static int attach_to(struct supervisor *supervisor, pid_t pid)
{
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

    if (pidfd < 0)
        return -errno;
    add_fd(supervisor, pidfd);
    arrput(supervisor->watched, pid);
    return targets_begin(supervisor->targets, pid, (pid_t)proc_status_number(pid, "PPid"),
                         BEGAN_RUNNING);
}

static void report_omitted_match(struct supervisor *supervisor, pid_t pid)
{
    if (!supervisor->has_omitted_match)
        targets_mark_incomplete(
            supervisor->targets, supervisor->watched[0],
            must_format("pid %d and perhaps others match --name too but are not traced, since at "
                        "most %d processes are at once",
                        pid, MAX_SELECTED));
    supervisor->has_omitted_match = true;
}

static void search_names(struct supervisor *supervisor)
{
    pid_t *pids = NULL;

    selection_match_names(supervisor->selection, &pids);
    array_for_each (pid, pids) {
        if (targets_has(supervisor->targets, *pid))
            continue;
        if (arrlen(supervisor->watched) < MAX_SELECTED)
            attach_to(supervisor, *pid);
        else
            report_omitted_match(supervisor, *pid);
    }
    arrfree(pids);
    supervisor->next_search_ns = boot_time_ns() + NAME_SEARCH_MS * NS_PER_MS;
}

static void end_exited(struct supervisor *supervisor)
{
    for (ptrdiff_t i = arrlen(supervisor->watched) - 1; i >= 0; i--) {
        pid_t pid = supervisor->watched[i];

        if (!supervisor->fds[POLL_FIRST_PROCESS + i].revents)
            continue;
        targets_end(supervisor->targets, pid, proc_exit_status(pid));
        close(supervisor->fds[POLL_FIRST_PROCESS + i].fd);
        arrdel(supervisor->fds, POLL_FIRST_PROCESS + i);
        arrdel(supervisor->watched, i);
    }
}

static void serve_requests(struct supervisor *supervisor)
{
    void **requests = mailbox_take(&supervisor->capture->to_supervisor);
    pid_t scanned = 0;

    array_for_each (item, requests) {
        struct notice *request = *item;

        if (request->type == NOTICE_STOP) {
            supervisor->stopping = true;
        } else if (request->type == NOTICE_THREAD_END) {
            targets_thread_ended(supervisor->targets, request->pid, request->tid);
        } else if (request->type == NOTICE_THROTTLE) {
            targets_throttle(supervisor->targets, request->pid,
                             (enum throttle_state)request->status);
        } else if (request->type == NOTICE_SAMPLE) {
            targets_want_sample(supervisor->targets, request->pid);
        } else if (request->type == NOTICE_EXEC) {
            /* The launcher hears of an exec by ptrace, in time to hold the process. */
            if (!supervisor->launcher)
                targets_exec(supervisor->targets, request->pid, false);
        } else if (request->pid != scanned) {
            targets_scan(supervisor->targets, scanned = request->pid);
        }
        notice_free(request);
    }
    arrfree(requests);
}

static int start(struct supervisor *supervisor)
{
    struct capture *capture = supervisor->capture;
    sigset_t children;

    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    add_fd(supervisor, capture->to_supervisor.fd);
    add_fd(supervisor, signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK));
    if (supervisor->fds[POLL_CHILDREN].fd < 0 || supervisor->done_fd < 0)
        return log_errno("cannot wait for processes");
    supervisor->targets =
        targets_new(capture, capture->probes_heap && self_test_return_probes(capture->programs));

    if (supervisor->selection->command) {
        supervisor->launcher = launcher_new(supervisor->targets, supervisor->selection->command);
        if (!supervisor->launcher)
            return -ECHILD;
        supervisor->command_pid = launcher_pid(supervisor->launcher);
    }
    array_for_each (pid, supervisor->first_pids) {
        int error = attach_to(supervisor, *pid);

        if (error)
            return log_error(error, "cannot trace process %d: %s", *pid, strerror(-error));
    }
    supervisor->probes = targets_describe_probes(supervisor->targets);
    return 0;
}

static void supervise(struct supervisor *supervisor)
{
    bool searches = supervisor->selection->names != NULL;
    uint64_t next_sample_ns = 0;
    struct signalfd_siginfo ignored;

    while (!supervisor->stopping && targets_count(supervisor->targets)) {
        uint64_t now = boot_time_ns();

        poll(supervisor->fds, arrlenu(supervisor->fds),
             now < next_sample_ns ? (int)((next_sample_ns - now) / NS_PER_MS + 1) : 0);
        if (read(supervisor->fds[POLL_CHILDREN].fd, &ignored, sizeof(ignored)) > 0 &&
            supervisor->launcher) {
            launcher_poll(supervisor->launcher);
            supervisor->command_status = launcher_status(supervisor->launcher);
        }
        end_exited(supervisor);
        serve_requests(supervisor);
        if (searches && boot_time_ns() >= supervisor->next_search_ns)
            search_names(supervisor);
        if (boot_time_ns() >= next_sample_ns || supervisor->stopping) {
            next_sample_ns = boot_time_ns() + SAMPLING_INTERVAL_MS * NS_PER_MS;
            targets_sample(supervisor->targets, supervisor->stopping);
        }
    }
}

static void *run(void *argument)
{
    struct supervisor *supervisor = argument;

    supervisor->started = !start(supervisor);
    sem_post(&supervisor->ready);
    if (supervisor->started)
        supervise(supervisor);
    /* The books close before the first probe goes, or a free could be missed. */
    notice_post(&supervisor->capture->to_drain, &(struct notice){.type = NOTICE_STOP}, NULL);
    eventfd_write(supervisor->done_fd, 1);
    return NULL;
}

struct supervisor *supervisor_new(struct capture *capture, const struct selection *selection,
                                  const pid_t *pids)
{
    struct supervisor *supervisor = NEW(struct supervisor);

    supervisor->capture = capture;
    supervisor->selection = selection;
    supervisor->first_pids = pids;
    supervisor->command_status = -1;
    supervisor->done_fd = eventfd(0, EFD_CLOEXEC);
    sem_init(&supervisor->ready, 0, 0);
    supervisor->thread = thread_start("supervisor", run, supervisor);
    while (sem_wait(&supervisor->ready))
        continue;
    return supervisor;
}

void supervisor_stop(struct supervisor *supervisor)
{
    if (supervisor->joined)
        return;
    notice_post(&supervisor->capture->to_supervisor, &(struct notice){.type = NOTICE_STOP}, NULL);
    pthread_join(supervisor->thread, NULL);
    supervisor->joined = true;
    if (supervisor->targets)
        targets_detach(supervisor->targets);
}

void supervisor_free(struct supervisor *supervisor)
{
    if (!supervisor)
        return;
    for (ptrdiff_t i = POLL_CHILDREN; i < arrlen(supervisor->fds); i++)
        close(supervisor->fds[i].fd);
    close(supervisor->done_fd);
    launcher_free(supervisor->launcher);
    targets_free(supervisor->targets);
    arrfree(supervisor->fds);
    arrfree(supervisor->watched);
    free(supervisor->probes);
    free(supervisor);
}

bool supervisor_started(const struct supervisor *supervisor)
{
    return supervisor->started;
}

const char *supervisor_probes(const struct supervisor *supervisor)
{
    return supervisor->probes;
}

struct command_outcome supervisor_command(const struct supervisor *supervisor)
{
    return (struct command_outcome){supervisor->command_pid, supervisor->command_status};
}

int supervisor_done_fd(const struct supervisor *supervisor)
{
    return supervisor->done_fd;
}
