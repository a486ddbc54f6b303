/* What the sampler must estimate well, and must not disturb. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "workload.h"

#define HANDED_OVER 50000

/* NOLINTBEGIN(*unix.Malloc): leaks are the point */
#define LEAKER(name)                    \
    FRAME static void name(size_t size) \
    {                                   \
        keep(malloc(size));             \
    }
LEAKER(tiny)
LEAKER(middling)
LEAKER(large)
LEAKER(huge)

/* Each of the first three holds 400,000 bytes. They take turns, which would fool a fixed stride. */
FRAME static void mix(char **unused)
{
    for (size_t i = 0; i < 20000; i++) {
        tiny(20);
        free(keep(malloc(4076)));
        if (i % 50 == 0)
            middling(1000);
        if (i % 250 == 0)
            large(5000);
    }
    huge(3000001);
    keep(unused);
}

static void mix_in_children(char **arguments)
{
    for (size_t count = number(arguments[0]); count; count--) {
        if (!fork()) {
            mix(NULL);
            _exit(0);
        }
        CHECK(wait(NULL) > 0);
    }
}

static void *free_all(void *blocks)
{
    for (size_t i = 0; i < HANDED_OVER; i++)
        free(((void **)blocks)[i]);
    return NULL;
}

FRAME static void hand_over(char **arguments)
{
    static void *blocks[HANDED_OVER];

    for (size_t i = 0; i < HANDED_OVER; i++)
        blocks[i] = malloc(200);
    if (arguments[0])
        wait_for_go();
    run_threads(1, free_all, blocks);
    if (arguments[0])
        wait_for_go();
}

static void keeps_errno(void)
{
    for (size_t i = 0; i < 1000; i++) {
        errno = EDOM;
        free(keep(realloc(keep(calloc(1, i)), 2 * i + 1)));
        CHECK(errno == EDOM);
    }
    CHECK(!keep(malloc(opaque(SIZE_MAX))) && errno == ENOMEM);
    CHECK(!keep(reallocarray(NULL, opaque(SIZE_MAX / 2), 3)) && errno == ENOMEM);
}

static volatile sig_atomic_t signals;

static void on_alarm(int signal)
{
    signals += signal == SIGALRM && syscall(SYS_gettid) == getpid();
}

static void manners(char **unused)
{
    struct itimerval often = {{0, 100}, {0, 100}};

    CHECK(!errno && !dlerror());
    signal(SIGALRM, on_alarm);
    CHECK(!setitimer(ITIMER_REAL, &often, NULL));
    while (signals < 500)
        keeps_errno();
    keep(unused);
}

/* Any other system call kills it, so this is stricter than an app's filter. */
FRAME static void confined(char **unused)
{
#define ALLOW(call) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)), ALLOW(SYS_gettid),
        ALLOW(SYS_exit_group), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    struct sock_fprog program = {sizeof(filter) / sizeof(*filter), filter};

    free(keep(malloc(1)));
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
    for (size_t i = 0; i < 100; i++) {
        tiny(20);
        free(keep(malloc(300)));
    }
    keep(unused);
}

/* A C program that meets C++ only later. */
FRAME static void loads_cxx(char **unused)
{
    CHECK(dlopen("libstdc++.so.6", RTLD_NOW | RTLD_GLOBAL));
    void *(*new_array)(size_t) = dlsym(RTLD_DEFAULT, sizeof(size_t) == 8 ? "_Znam" : "_Znaj");
    void (*delete_array)(void *) = dlsym(RTLD_DEFAULT, "_ZdaPv");

    keep(new_array(777));
    delete_array(new_array(888));
    keep(unused);
}
/* NOLINTEND(*unix.Malloc) */

WORKLOAD_MAIN(SCENARIO(mix), SCENARIO(mix_in_children), SCENARIO(hand_over), SCENARIO(manners),
              SCENARIO(confined), SCENARIO(loads_cxx))
