/* Processes and threads that come and go, and targets that are easy to harm. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "workload.h"

/* FUNCTION PROGRAM: starts `PROGRAM leak 2` through that exec function. */
static void exec_by(char **arguments)
{
    const char *function = arguments[0];
    char *program = arguments[1], *list[] = {program, "leak", "2", NULL};

    if (!strcmp(function, "execve"))
        execve(program, list, environ);
    else if (!strcmp(function, "execv"))
        execv(program, list);
    else if (!strcmp(function, "execvpe"))
        execvpe(program, list, environ);
    else if (!strcmp(function, "execvp"))
        execvp(program, list);
    else if (!strcmp(function, "fexecve"))
        fexecve(open(program, O_RDONLY), list, environ);
    else if (!strcmp(function, "execl"))
        execl(program, program, "leak", "2", NULL);
    else if (!strcmp(function, "execle"))
        execle(program, program, "leak", "2", NULL, environ);
    else if (!strcmp(function, "execlp"))
        execlp(program, program, "leak", "2", NULL);
    _exit(97);
}

static void reap(pid_t child)
{
    int status;

    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

FRAME static void forks(char **arguments)
{
    void *inherited = keep(malloc(1000));

    for (size_t count = number(arguments[0]); count; count--) {
        pid_t child = fork();

        if (!child) {
            free(inherited);
            keep(malloc(77));
            _exit(0);
        }
        reap(child);
    }
    keep(malloc(1));
}

static void *fork_once(void *unused)
{
    forks((char *[]){"1", NULL});
    return unused;
}

static void fork_in_thread(char **)
{
    run_threads(1, fork_once, NULL);
}

/* The child frees and allocates in its parent's heap, as dash does. */
FRAME static void vforks(char **arguments)
{
    void *block = keep(malloc(1000));
    /* NOLINTBEGIN(*vfork,*Vfork): the point is a child that does more than POSIX allows */
    pid_t child = vfork();

    if (!child) {
        free(block);
        keep(malloc(55));
        execv(arguments[0], arguments);
        _exit(1);
    }
    /* NOLINTEND(*vfork,*Vfork) */
    reap(child);
}

static void *exec_now(void *arguments)
{
    keep(malloc(4321));
    execv(*(char **)arguments, arguments);
    _exit(1);
}

static void execs(char **arguments)
{
    exec_now(arguments);
}

static void exec_in_thread(char **arguments)
{
    run_threads(1, exec_now, arguments);
}

static pthread_t first_thread;

FRAME static void *outlive_first_thread(void *waits)
{
    CHECK(!pthread_join(first_thread, NULL));
    if (waits)
        wait_for_go();
    for (int i = 0; i < 300; i++) {
        keep(malloc(10));
        usleep(1000);
    }
    _exit(0);
}

static void first_thread_exits(char **arguments)
{
    pthread_t other;

    first_thread = pthread_self();
    CHECK(!pthread_create(&other, NULL, outlive_first_thread, arguments[0]));
    /* pthread_exit would load libgcc_s, which allocates. */
    syscall(SYS_exit, 0);
}

FRAME static void *short_life(void *unused)
{
    free(keep(malloc(10)));
    keep(malloc(9));
    return unused;
}

static void many_threads(char **arguments)
{
    run_threads(number(arguments[0]), short_life, NULL);
}

/* Any system call but these two kills it, as one off its list kills an Android app. */
static void under_seccomp(char **)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = {sizeof(rules) / sizeof(rules[0]), rules};

    keep(malloc(1));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
    keep(malloc(20));
    _exit(0);
}

/* Overwrites valloc's first bytes with a jump, as an inline hook does. */
static void hooked(char **)
{
    unsigned char *entry = (unsigned char *)valloc;

    CHECK(!mprotect(entry - (size_t)entry % 4096, 8192, PROT_READ | PROT_WRITE | PROT_EXEC));
    memcpy(entry, (unsigned char[]){0xe9, 0, 0, 0, 0}, 5);
    CHECK(!mprotect(entry - (size_t)entry % 4096, 8192, PROT_READ | PROT_EXEC));
    wait_for_go();
    keep(malloc(1));
}

static void stops_itself(char **)
{
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    raise(SIGSTOP);
    say("continued\n");
}

/* Allocates, forks and makes threads until its input closes, then says that it is whole. */
static void *busy_thread(void *stop)
{
    while (!*(volatile int *)stop) {
        free(keep(realloc(keep(malloc(10)), 5000)));
        run_threads(1, short_life, NULL);
        fork_once(NULL);
    }
    return NULL;
}

static void busy(char **)
{
    static int stop;
    pthread_t thread;

    CHECK(!pthread_create(&thread, NULL, busy_thread, &stop));
    wait_for_go();
    stop = 1;
    CHECK(!pthread_join(thread, NULL));
    say("unharmed\n");
}

WORKLOAD_MAIN(SCENARIO(exec_by), SCENARIO(forks), SCENARIO(fork_in_thread), SCENARIO(vforks),
              SCENARIO(execs), SCENARIO(exec_in_thread), SCENARIO(first_thread_exits),
              SCENARIO(many_threads), SCENARIO(under_seccomp), SCENARIO(hooked),
              SCENARIO(stops_itself), SCENARIO(busy))
