#include "capture/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/inheritance.h"
#include "base/log.h"
#include "proc/proc.h"

#define OPTIONS                                                                            \
    (PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | \
     PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD)
#define SYSCALL_STOP (SIGTRAP | 0x80)
/* The other work of the supervisor gets a turn even in a storm of signals. */
#define MOST_STOPS_PER_POLL 64

struct tracee {
    pid_t key;
    /* A new task stops once, and so does its parent, in either order. It runs after both. */
    bool announced;
    bool stopped_once;
    int first_stop;
    /* While the dynamic loader is at work, its code; we then stop at each system call. */
    struct map_entry loader;
    bool is_mapping_code;
};

struct launcher {
    struct targets *targets;
    struct tracee *tracees;
    pid_t pid;
    int status;
    bool started;
};

static void resume(const struct tracee *tracee, int signal)
{
    ptrace(tracee->loader.end ? PTRACE_SYSCALL : PTRACE_CONT, tracee->key, 0, (long)signal);
}

/* A stop for job control must last until SIGCONT, as it would without us. */
static void resume_unless_group_stop(const struct tracee *tracee, int status)
{
    if (WSTOPSIG(status) == SIGTRAP)
        resume(tracee, 0);
    else
        ptrace(PTRACE_LISTEN, tracee->key, 0, 0);
}

static struct tracee *tracee_of(struct launcher *launcher, pid_t tid)
{
    if (hmgeti(launcher->tracees, tid) < 0)
        hmputs(launcher->tracees, (struct tracee){.key = tid});
    return hmgetp(launcher->tracees, tid);
}

static pid_t event_message(pid_t tid)
{
    unsigned long message = 0;

    ptrace(PTRACE_GETEVENTMSG, tid, 0, &message);
    return (pid_t)message;
}

static struct __ptrace_syscall_info syscall_info(pid_t tid)
{
    struct __ptrace_syscall_info info = {0};

    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(info), &info);
    return info;
}

static void adopt(struct launcher *launcher, pid_t tid, pid_t parent, enum beginning beginning)
{
    long long pid = proc_status_number(tid, "Tgid");

    if (pid < 0 || !proc_thread_is_live((pid_t)pid, tid))
        return;
    if (pid == tid) {
        targets_begin(launcher->targets, tid, parent, beginning);
        targets_release(launcher->targets, tid);
    }
    struct tracee *tracee = tracee_of(launcher, tid);
    tracee->announced = true;
    if (tracee->stopped_once)
        resume_unless_group_stop(tracee, tracee->first_stop);
}

static void on_exec(struct launcher *launcher, pid_t pid)
{
    pid_t former = event_message(pid);

    if (former != pid)
        (void)hmdel(launcher->tracees, former);
    if (launcher->started)
        targets_exec(launcher->targets, pid, true);
    else
        targets_begin(launcher->targets, pid, getpid(), BEGAN_LAUNCHED);
    launcher->started = true;

    struct tracee *tracee = tracee_of(launcher, pid);
    if (!targets_find_loader(launcher->targets, pid, syscall_info(pid).instruction_pointer,
                             &tracee->loader)) {
        tracee->loader.end = 0;
        targets_release(launcher->targets, pid);
    }
}

static bool is_loader_code(const struct tracee *tracee, uint64_t address)
{
    return address >= tracee->loader.start && address < tracee->loader.end;
}

/* bionic's i386 linker makes its system calls through the vDSO, which saves up to three registers
 * below the return address. A wrong match only costs one more stop. */
static bool is_call_from_loader(const struct tracee *tracee,
                                const struct __ptrace_syscall_info *info)
{
    uint32_t words[4] = {0};

    if (is_loader_code(tracee, info->instruction_pointer))
        return true;
    if (info->arch != AUDIT_ARCH_I386)
        return false;
    process_vm_readv(tracee->key, &(struct iovec){words, sizeof(words)}, 1,
                     &(struct iovec){(void *)(uintptr_t)info->stack_pointer, sizeof(words)}, 1, 0);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (is_loader_code(tracee, words[i]))
            return true;
    }
    return false;
}

/* The loader maps every library before any of them runs, so the first system call from other code
 * ends the stepping. */
static void on_syscall(struct launcher *launcher, struct tracee *tracee)
{
    struct __ptrace_syscall_info info = syscall_info(tracee->key);

    if (info.op == PTRACE_SYSCALL_INFO_EXIT && tracee->is_mapping_code)
        targets_scan(launcher->targets, tracee->key);
    if (info.op != PTRACE_SYSCALL_INFO_ENTRY)
        return;
    /* True of mmap and mprotect under every ABI. Any other match only costs a scan. */
    uint32_t protection = (uint32_t)info.entry.args[2];
    tracee->is_mapping_code = protection & PROT_EXEC && protection <= 0xff;
    if (!is_call_from_loader(tracee, &info)) {
        tracee->loader.end = 0;
        targets_release(launcher->targets, tracee->key);
    }
}

static void on_stop(struct launcher *launcher, pid_t tid, int status)
{
    int event = status >> 16, signal = WSTOPSIG(status);
    struct tracee *tracee = tracee_of(launcher, tid);

    if (event == PTRACE_EVENT_STOP) {
        tracee->stopped_once = true;
        tracee->first_stop = status;
        if (tracee->announced)
            resume_unless_group_stop(tracee, status);
        return;
    }
    if (event == PTRACE_EVENT_EXEC)
        on_exec(launcher, tid);
    else if (event == PTRACE_EVENT_EXIT)
        targets_thread_exits(launcher->targets, (pid_t)proc_status_number(tid, "Tgid"), tid);
    else if (event)
        adopt(launcher, event_message(tid), (pid_t)proc_status_number(tid, "Tgid"),
              event == PTRACE_EVENT_VFORK ? BEGAN_SHARING : BEGAN_FORKED);
    else if (signal == SYSCALL_STOP)
        on_syscall(launcher, tracee);
    resume(tracee_of(launcher, tid), 0);
}

/* A parent that is killed in the middle of fork never announces its child. */
static void adopt_orphans(struct launcher *launcher)
{
    for (ptrdiff_t i = 0; i < hmlen(launcher->tracees); i++) {
        pid_t tid = launcher->tracees[i].key;

        if (launcher->tracees[i].announced)
            continue;
        pid_t parent = (pid_t)proc_status_number(tid, "PPid");
        if (proc_status_number(tid, "Tgid") == tid && !targets_has(launcher->targets, parent))
            adopt(launcher, tid, parent, BEGAN_FORKED);
    }
}

static bool wait_once(struct launcher *launcher, int flags)
{
    siginfo_t next = {0};
    int status;

    if (waitid(P_ALL, 0, &next, WEXITED | WNOWAIT | __WALL | flags) || !next.si_pid)
        return false;
    pid_t tid = next.si_pid;
    /* A signal is only peeked at: once taken, it would be lost if we were killed just then. */
    if (next.si_code == CLD_TRAPPED && next.si_status < NSIG) {
        resume(tracee_of(launcher, tid), next.si_status);
        return true;
    }
    if (waitpid(tid, &status, __WALL | WNOHANG) <= 0)
        return true;
    if (WIFSTOPPED(status)) {
        on_stop(launcher, tid, status);
        return true;
    }
    /* The first thread is reported last, so for a process this is its real end. */
    bool was_process = targets_has(launcher->targets, tid);
    (void)hmdel(launcher->tracees, tid);
    targets_end(launcher->targets, tid, status);
    if (tid == launcher->pid)
        launcher->status = status;
    if (was_process)
        adopt_orphans(launcher);
    return true;
}

void launcher_poll(struct launcher *launcher)
{
    for (int i = 0; i < MOST_STOPS_PER_POLL; i++) {
        if (!wait_once(launcher, WNOHANG))
            return;
    }
    raise(SIGCHLD);
}

[[noreturn]] static void run_command(int channel, char *const command[])
{
    char go;

    if (read(channel, &go, 1) == 1) {
        inheritance_restore();
        execvp(command[0], command);
        send(channel, &errno, sizeof(errno), MSG_NOSIGNAL);
    }
    _exit(127);
}

static int start(struct launcher *launcher, int channel, const char *name)
{
    int cause = 0;

    if (ptrace(PTRACE_SEIZE, launcher->pid, 0, OPTIONS))
        return log_errno("cannot follow %s with ptrace (is memtraced being traced itself?)", name);
    struct tracee *tracee = tracee_of(launcher, launcher->pid);
    tracee->announced = tracee->stopped_once = true;
    send(channel, "", 1, MSG_NOSIGNAL);
    while (!launcher->started && launcher->status < 0 && wait_once(launcher, 0))
        continue;
    if (launcher->started)
        return 0;
    recv(channel, &cause, sizeof(cause), MSG_DONTWAIT);
    return log_error(-ECHILD, "cannot run %s: %s", name, cause ? strerror(cause) : "it was killed");
}

struct launcher *launcher_new(struct targets *targets, char *const command[])
{
    int channel[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel)) {
        log_errno("cannot run %s", command[0]);
        return NULL;
    }
    struct launcher *launcher = NEW(struct launcher);
    *launcher = (struct launcher){.targets = targets, .status = -1, .pid = fork()};
    if (!launcher->pid) {
        close(channel[0]);
        run_command(channel[1], command);
    }
    int error = launcher->pid < 0 ? log_errno("cannot run %s", command[0])
                                  : start(launcher, channel[0], command[0]);
    close(channel[0]);
    close(channel[1]);
    if (error) {
        launcher_free(launcher);
        return NULL;
    }
    return launcher;
}

void launcher_free(struct launcher *launcher)
{
    if (launcher)
        hmfree(launcher->tracees);
    free(launcher);
}

pid_t launcher_pid(const struct launcher *launcher)
{
    return launcher->pid;
}

int launcher_status(const struct launcher *launcher)
{
    return launcher->status;
}
