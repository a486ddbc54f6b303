/* Surroundings that a guest lacks: a lesser kernel, a terminal, a translator. */
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pty.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "workload.h"

static int filter_bpf(unsigned verdict, unsigned flags)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_bpf, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, verdict),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof(code) / sizeof(code[0]), code};
    int result = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);

    CHECK(result >= 0);
    return result;
}

static void without_bpf(char **command)
{
    filter_bpf(SECCOMP_RET_ERRNO | EPERM, 0);
    CHECK(!execvp(command[0], command));
}

static int makes_ring(const struct seccomp_notif *call)
{
    char path[32];
    __u32 type = 0;

    snprintf(path, sizeof(path), "/proc/%u/mem", call->pid);
    int memory = open(path, O_RDONLY);
    CHECK(pread64(memory, &type, sizeof(type), (off64_t)call->data.args[1]) == sizeof(type));
    close(memory);
    return call->data.args[0] == BPF_MAP_CREATE && type == BPF_MAP_TYPE_RINGBUF;
}

/* As before Linux 5.8: BPF works, but that type of map is unknown. */
static void without_ring(char **command)
{
    int listener = filter_bpf(SECCOMP_RET_USER_NOTIF, SECCOMP_FILTER_FLAG_NEW_LISTENER);
    struct seccomp_notif call = {0};

    if (fork())
        CHECK(!execvp(command[0], command));
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (!ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call)) {
        struct seccomp_notif_resp answer = {.id = call.id,
                                            .error = makes_ring(&call) ? -EINVAL : 0};

        answer.flags = answer.error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE;
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
        call = (struct seccomp_notif){0};
    }
}

/* Copies what it draws for two seconds, then presses q. */
static void on_terminal(char **command)
{
    struct winsize size = {.ws_row = 24, .ws_col = 120};
    char drawn[4096];
    int terminal, status;
    pid_t child = forkpty(&terminal, NULL, NULL, &size);

    if (!child)
        CHECK(!execvp(command[0], command));
    sleep(2);
    CHECK(write(terminal, "q", 1) == 1);
    for (ssize_t length; (length = read(terminal, drawn, sizeof(drawn))) > 0;)
        CHECK(write(STDOUT_FILENO, drawn, (size_t)length) == length);
    CHECK(waitpid(child, &status, 0) == child && !status);
}

/* As a binary translator does with another machine's library. */
static void maps_code(char **path)
{
    int fd = open(path[0], O_RDONLY);

    CHECK(mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) !=
          MAP_FAILED);
    say("mapped\n");
    for (;;)
        pause();
}

WORKLOAD_MAIN(SCENARIO(maps_code), SCENARIO(without_bpf), SCENARIO(without_ring),
              SCENARIO(on_terminal))
