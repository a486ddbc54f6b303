#include "capture/kernel.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/uprobe_link.h"
#include "proc/proc.h"

static bool has_capability(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    syscall(SYS_capget, &header, sets);
    return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

const char *kernel_privilege_problem(void)
{
    if (has_capability(CAP_SYS_ADMIN) && has_capability(CAP_SYS_PTRACE))
        return NULL;
    return geteuid() ? "recording needs root: run it with sudo, or on Android after adb root or su"
                     : "recording needs CAP_SYS_ADMIN and CAP_SYS_PTRACE, which this root lacks: "
                       "run it in a privileged container";
}

bool kernel_enforces_selinux(void)
{
    char *enforcing = read_whole_file("/sys/fs/selinux/enforce", NULL);
    bool is_enforcing = enforcing && *enforcing == '1';

    free(enforcing);
    return is_enforcing;
}

const char *kernel_bpf_problem(void)
{
    if (sizeof(void *) < sizeof(uint64_t))
        return "this is the 32-bit build, which has no BPF: on a 64-bit kernel use the arm64 "
               "build, even for 32-bit apps";
    int ring = kernel_feature_is_withheld("bpf")
                   ? -ENOSYS
                   : bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0, (__u32)getpagesize(), NULL);

    if (ring == -ENOSYS)
        return "this kernel has no BPF: use one built with CONFIG_BPF_SYSCALL";
    if (ring == -EACCES && kernel_enforces_selinux())
        return "SELinux denies BPF to this process: " SELINUX_ADVICE;
    if (ring == -EPERM || ring == -EACCES)
        return "the kernel refuses BPF to this root: check lockdown, SELinux, and the container's "
               "seccomp profile and user namespace";
    if (ring < 0)
        return "this kernel has no BPF ring buffer: use Linux 5.8 or later";
    close(ring);
    return NULL;
}

const char *kernel_uprobe_problem(void)
{
    return access("/sys/bus/event_source/devices/uprobe/type", R_OK) ||
                   kernel_feature_is_withheld("uprobes")
               ? "this kernel has no uprobes: use one built with CONFIG_UPROBE_EVENTS, and mount "
                 "/sys"
               : NULL;
}

bool kernel_has_uprobe_links(void)
{
    const struct bpf_insn do_nothing[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
        {.code = BPF_JMP | BPF_EXIT},
    };
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);
    int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", do_nothing, 2, &options);
    const uint64_t offset = 0;

    if (program < 0)
        return false;
    /* Neither call can attach, since "/" is no file. A kernel that has links says so; one that
     * also filters by process, not by thread, first rejects a negative pid. */
    bool has_links = uprobe_link_create(program, "/", &offset, 1, false, getpid()) == -EBADF &&
                     uprobe_link_create(program, "/", &offset, 1, false, -1) == -EINVAL;
    close(program);
    return has_links && !kernel_feature_is_withheld("links");
}

bool kernel_feature_is_withheld(const char *feature)
{
    return strstr(getenv("MEMTRACED_WITHOUT") ?: "", feature);
}
