#include "capture/selection.h"

#include <errno.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/units.h"
#include "proc/proc.h"

/* Android itself gives an app this long to start. */
constexpr uint64_t APP_START_TIMEOUT_NS = 10 * NS_PER_SECOND;
constexpr unsigned NAME_POLL_MICROSECONDS = 10000;

static void add_once(pid_t **pids, pid_t pid)
{
    array_for_each (known, *pids) {
        if (*known == pid)
            return;
    }
    arrput(*pids, pid);
}

static size_t match_name(const char *glob, pid_t **pids)
{
    pid_t *running = proc_processes();
    size_t count = 0;

    array_for_each (pid, running) {
        pid_t tid = *pid == getpid() ? 0 : proc_live_thread(*pid);

        if (tid && proc_name_matches(tid, glob)) {
            add_once(pids, *pid);
            count++;
        }
    }
    arrfree(running);
    return count;
}

static bool is_any_app_starting(void)
{
    pid_t *running = proc_processes();
    bool is_starting = false;

    array_for_each (pid, running) {
        char *name = proc_name(*pid, "");

        is_starting |= is_placeholder_name(name);
        free(name);
    }
    arrfree(running);
    return is_starting;
}

/* An app that is starting may be about to take a name that matches. */
static size_t wait_for_name(const char *glob, pid_t **pids)
{
    uint64_t deadline_ns = awake_time_ns() + APP_START_TIMEOUT_NS;
    size_t match_count = match_name(glob, pids);

    for (bool may_appear = true; !match_count && may_appear;) {
        may_appear = is_any_app_starting() && awake_time_ns() < deadline_ns;
        if (may_appear)
            usleep(NAME_POLL_MICROSECONDS);
        match_count = match_name(glob, pids);
    }
    return match_count;
}

void selection_match_names(const struct selection *selection, pid_t **pids)
{
    array_for_each (glob, selection->names)
        match_name(*glob, pids);
}

int selection_check_pid(pid_t pid)
{
    long long process = proc_status_number(pid, "Tgid");

    if (process < 0)
        return log_error(-ESRCH, "no process has pid %d", pid);
    if (process != pid)
        return log_error(-ESRCH, "%d is a thread: its process has pid %lld", pid, process);
    if (pid == getpid())
        return log_error(-EINVAL, "pid %d is this memtraced, which does not trace itself", pid);
    if (!proc_live_thread(pid))
        return log_error(-ESRCH, "process %d has exited or is a kernel thread", pid);
    return 0;
}

int selection_resolve(const struct selection *selection, pid_t **pids)
{
    array_for_each (pid, selection->pids) {
        int error = selection_check_pid(*pid);

        if (error)
            return error;
        add_once(pids, *pid);
    }
    array_for_each (glob, selection->names) {
        if (!wait_for_name(*glob, pids))
            return log_error(-ESRCH, "no process has a name that matches '%s'", *glob);
    }
    if (arrlen(*pids) > MAX_SELECTED)
        return log_error(-E2BIG, "%td processes match, and at most %d are traced at once",
                         arrlen(*pids), MAX_SELECTED);
    return 0;
}

enum choice selection_choice(const struct selection *selection, pid_t tid, bool has_chosen_pid)
{
    enum choice choice = selection->pids || selection->names ? CHOICE_NONE : CHOICE_ALONG;

    array_for_each (glob, selection->names) {
        if (!strcmp(*glob, "*"))
            choice = choice ?: CHOICE_ALONG;
        else if (choice < CHOICE_BY_NAME && proc_name_matches(tid, *glob))
            choice = CHOICE_BY_NAME;
    }
    choice = has_chosen_pid ? CHOICE_BY_PID : choice;
    array_for_each (glob, selection->excluded) {
        if (choice && proc_name_matches(tid, *glob))
            choice = CHOICE_NONE;
    }
    return choice;
}

bool selection_has_pid(const struct selection *selection, pid_t pid)
{
    array_for_each (chosen, selection->pids) {
        if (*chosen == pid)
            return true;
    }
    return false;
}

void selection_free(struct selection *selection)
{
    arrfree(selection->pids);
    arrfree(selection->names);
    arrfree(selection->excluded);
}
