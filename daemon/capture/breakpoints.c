#include "capture/breakpoints.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/containers.h"
#include "proc/proc.h"

/* ARM allows no more. */
#define MOST_SLOTS 16
/* For a clone that began before its thread was armed to show in /proc. */
#define CLONE_PATIENCE_US 10000

struct breakpoints {
    int *fds;
};

struct armed_thread {
    pid_t key;
};

int breakpoint_open(pid_t tid, struct breakpoint_place place)
{
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = HW_BREAKPOINT_X,
        .bp_addr = place.address,
        .bp_len = place.length,
        .sample_period = 1,
        .disabled = 1,
        .inherit = 1,
        .inherit_thread = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    long fd = syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

    /* Before Linux 5.13 child processes inherit it too. BPF ignores their hits. */
    attributes.inherit_thread = 0;
    if (fd < 0 && errno == EINVAL)
        fd = syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

int breakpoint_enable(int fd, int program_fd)
{
    return ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0)
               ? -errno
               : 0;
}

unsigned breakpoint_free_slots(pid_t tid, struct breakpoint_place place)
{
    int fds[MOST_SLOTS];
    unsigned count = 0;

    while (count < MOST_SLOTS && (fds[count] = breakpoint_open(tid, place)) >= 0)
        count++;
    for (unsigned i = 0; i < count; i++)
        close(fds[i]);
    return count;
}

static struct breakpoint_place place_of(const struct breakpoint_request *request, size_t index)
{
    const struct probed_call *call = &request->plan->calls[index];

    return (struct breakpoint_place){call->entry + request->bias,
                                     call->is_thumb ? HW_BREAKPOINT_LEN_2 : HW_BREAKPOINT_LEN_4};
}

/* Every thread gets them in the same order, so the slots that a new one has taken tell which it
 * inherited. Arming one twice would count its calls twice. */
static size_t count_inherited(const struct breakpoint_request *request, pid_t tid)
{
    return request->slots - request->slots_used - breakpoint_free_slots(tid, place_of(request, 0));
}

static int arm_thread(struct breakpoints *breakpoints, const struct breakpoint_request *request,
                      pid_t tid, size_t first)
{
    int error = 0;

    for (size_t i = first; i < arrlenu(request->plan->calls) && !error; i++) {
        int fd = breakpoint_open(tid, place_of(request, i));

        if (fd >= 0)
            arrput(breakpoints->fds, fd);
        error = fd < 0 ? fd : breakpoint_enable(fd, request->program_fd);
    }
    return error == -ESRCH ? 0 : error == -ENOSPC ? -EBUSY : error;
}

static int arm_new_threads(struct breakpoints *breakpoints,
                           const struct breakpoint_request *request, struct armed_thread **armed)
{
    pid_t *threads = proc_threads(request->pid);
    bool may_have_inherited = *armed;
    int error = 0;

    array_for_each (tid, threads) {
        if (error || hmgeti(*armed, *tid) >= 0)
            continue;
        hmputs(*armed, (struct armed_thread){*tid});
        error = arm_thread(breakpoints, request, *tid,
                           may_have_inherited ? count_inherited(request, *tid) : 0);
    }
    arrfree(threads);
    return error;
}

struct breakpoints *breakpoints_new(const struct breakpoint_request *request)
{
    struct breakpoints *breakpoints = NEW(struct breakpoints);
    struct armed_thread *armed = NULL;
    int error = count_inherited(request, proc_live_thread(request->pid)) ? -EBUSY : 0;

    /* Until a round finds that every new thread has inherited all. */
    for (ptrdiff_t before = -1; !error && before != arrlen(breakpoints->fds);) {
        if (before >= 0 && !request->is_held)
            usleep(CLONE_PATIENCE_US);
        before = arrlen(breakpoints->fds);
        error = arm_new_threads(breakpoints, request, &armed);
    }
    hmfree(armed);
    if (!error)
        return breakpoints;
    breakpoints_free(breakpoints);
    errno = -error;
    return NULL;
}

void breakpoints_free(struct breakpoints *breakpoints)
{
    if (!breakpoints)
        return;
    array_for_each (fd, breakpoints->fds)
        close(*fd);
    arrfree(breakpoints->fds);
    free(breakpoints);
}
