#include "capture/uprobe_link.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

int uprobe_link_create(int program, const char *path, const uint64_t *offsets, size_t count,
                       bool at_return, pid_t pid)
{
    /* Pid 0 would mean every process on the machine. */
    if (!pid)
        return -ESRCH;
    struct {
        uint32_t program, target, attach_type, link_flags;
        uint64_t path, offsets, reference_counters, cookies;
        uint32_t count, at_return, pid, padding;
    } attributes = {
        .program = (uint32_t)program,
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)offsets,
        .count = (uint32_t)count,
        .at_return = at_return,
        .pid = (uint32_t)pid,
    };
    long link = syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));

    return link < 0 ? -errno : (int)link;
}
