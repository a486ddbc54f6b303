#include "capture/self_test.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/hw_breakpoint.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/containers.h"
#include "capture/attachment.h"
#include "capture/breakpoints.h"
#include "capture/kernel.h"
#include "proc/maps.h"
#include "symbols/files.h"

#define POLL_US 1000

[[gnu::noinline]] static void probed_function(void)
{
    __asm__ volatile("");
}

[[noreturn]] static void run_child(int go)
{
    struct sock_filter only_exit[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL),
    };
    struct sock_fprog filter = {COUNT_OF(only_exit), only_exit};
    void (*volatile call)(void) = probed_function;
    char byte;

    if (read(go, &byte, 1) != 1)
        _exit(EXIT_FAILURE);
    prctl(PR_SET_DUMPABLE, 0);
    /* A kernel without seccomp has no such hazard, so a failure here is a pass. */
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
    call();
    syscall(SYS_exit_group, EXIT_SUCCESS);
    unreachable();
}

static struct module *own_module(uint64_t *address)
{
    int fd = open_regular(AT_FDCWD, "/proc/self/exe");
    struct module *module = fd < 0 ? NULL : module_new(fd, "memtraced", 0, 0);
    uint64_t bias = 0;
    struct maps maps;

    maps_read(getpid(), &maps);
    const struct map_entry *code = maps_find(&maps, (uintptr_t)probed_function);
    if (!module || !code ||
        !module_load_bias(module, code->start, code->end - code->start, code->offset, &bias)) {
        module_free(module);
        module = NULL;
    }
    maps_free(&maps);
    *address = (uintptr_t)probed_function - bias;
    return module;
}

/* It waits for child_release(), then calls probed_function() once. */
struct child {
    pid_t pid;
    int go[2];
};

static bool child_start(struct child *child)
{
    if (pipe2(child->go, O_CLOEXEC))
        return false;
    child->pid = fork();
    if (!child->pid) {
        close(child->go[1]);
        run_child(child->go[0]);
    }
    if (child->pid < 0) {
        close(child->go[0]);
        close(child->go[1]);
    }
    return child->pid > 0;
}

/* Without `makes_call` it fails at once. */
static void child_release(struct child *child, bool makes_call)
{
    if (makes_call && write(child->go[1], "", 1) != 1)
        kill(child->pid, SIGKILL);
    close(child->go[0]);
    close(child->go[1]);
}

static bool child_survives(struct programs *programs, const struct probe_plan *plan)
{
    struct child child;
    int status = -1;

    if (!child_start(&child))
        return false;
    struct attachment *attachment = attachment_new(programs, plan, child.pid, child.pid);

    child_release(&child, attachment);
    waitpid(child.pid, &status, 0);
    attachment_free(attachment);
    return status == 0;
}

bool self_test_return_probes(struct programs *programs)
{
    uint64_t address;

    if (kernel_feature_is_withheld("return-probes"))
        return false;
    if (!KERNEL_IS_X86)
        return true;
    struct module *module = own_module(&address);
    struct probe_plan plan = {.module = module};
    arrput(plan.addresses[PROBE_RETURN], address);
    bool survives = module && child_survives(programs, &plan);
    arrfree(plan.addresses[PROBE_RETURN]);
    module_free(module);
    return survives;
}

/* On arm64 kernels from before late 2023, a breakpoint with a BPF program is never stepped over, so
 * its thread hits it for ever. Under some hypervisors it is never hit. */
unsigned self_test_breakpoints(struct programs *programs)
{
    struct breakpoint_place place = {(uintptr_t)probed_function, HW_BREAKPOINT_LEN_4};
    struct child child;
    uint64_t hits = 0;
    int status = -1;

    if (kernel_feature_is_withheld("breakpoints") || !child_start(&child))
        return 0;
    unsigned slots = breakpoint_free_slots(child.pid, place);
    int fd = breakpoint_open(child.pid, place);

    child_release(&child, fd >= 0 && !breakpoint_enable(fd, programs_breakpoint_fd(programs)));
    for (bool has_ended = false; !has_ended; usleep(POLL_US)) {
        has_ended = waitpid(child.pid, &status, WNOHANG);
        if (read(fd, &hits, sizeof(hits)) > 0 && hits > 1 && !has_ended)
            kill(child.pid, SIGKILL);
    }
    if (fd >= 0)
        close(fd);
    return status == 0 && hits == 1 ? slots : 0;
}
