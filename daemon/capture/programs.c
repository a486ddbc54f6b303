#include "capture/programs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>

#include <sys/sysmacros.h>

#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/units.h"

#include "capture/calibration.h"
#include "capture/kernel.h"
#include "capture/uprobe_link.h"
#include "cpu_hotplug.h"

/* The analyzer takes a function in a system header to free nothing, and sees a leak. */
#ifdef __clang_analyzer__
void free_skeleton(struct bpf_object_skeleton *skeleton);
#define bpf_object__destroy_skeleton free_skeleton
#endif
#include "capture.skel.h"

#define FIRST_PID_NAMESPACE_INODE 0xeffffffcU
#define KERNEL_MINOR_BITS 20

struct programs {
    struct capture_bpf *bpf;
    struct bpf_program *probes[PROBE_PROGRAM_COUNT];
    int ring_fd;
    bool use_links;
};

uint64_t default_ring_size(void)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    uint64_t size = 128 * MIB;

    while (size > 8 * MIB && size > memory / 64)
        size /= 2;
    return size;
}

/* A prefix of all zeroes matches every name. */
static void set_wanted_names(struct capture_bpf *bpf, const struct selection *selection)
{
    size_t count = arrlenu(selection->names);

    bpf->rodata->wanted_name_count =
        count > NAME_PREFIXES || (!count && !selection->pids) ? 1 : (__u32)count;
    for (size_t i = 0; count <= NAME_PREFIXES && i < count; i++) {
        struct name_prefix *prefix = &bpf->rodata->wanted_names[i];
        size_t length = MIN(strcspn(selection->names[i], "*?[\\"), sizeof(prefix->bytes) - 1);

        memcpy(prefix->bytes, selection->names[i], length);
        memset(prefix->mask, 0xff, length);
    }
}

static void configure(struct programs *programs, const struct program_choice *choice)
{
    struct capture_bpf *bpf = programs->bpf;
    struct stat namespace;

    programs->probes[PROBE_RELEASE] = bpf->progs.on_release;
    programs->probes[PROBE_SHIFTED_RELEASE] = bpf->progs.on_shifted_release;
    programs->probes[PROBE_RETURN] = bpf->progs.on_return;
    programs->probes[PROBE_STORING_RETURN] = bpf->progs.on_storing_return;
    programs->probes[PROBE_RET_INSTRUCTION] = bpf->progs.on_ret_instruction;
    programs->probes[PROBE_CALL] = bpf->progs.on_call;
    programs->probes[PROBE_STORING_CALL] = bpf->progs.on_storing_call;
    programs->probes[PROBE_RUNTIME] = bpf->progs.on_runtime_site;
    programs->use_links = kernel_has_uprobe_links();
    for (size_t i = 0; i < PROBE_PROGRAM_COUNT; i++) {
        bpf_program__set_autoload(programs->probes[i], i == PROBE_RUNTIME ? choice->probes_runtime
                                                                          : choice->probes_heap);
        if (programs->use_links)
            bpf_program__set_expected_attach_type(programs->probes[i], ATTACH_UPROBE_MULTI);
    }
    /* Before Linux 6.1 a map that is not preallocated makes the kernel warn, or refuse. */
    if (!programs->use_links) {
        bpf_map__set_map_flags(bpf->maps.targets, 0);
        bpf_map__set_map_flags(bpf->maps.sites, 0);
    }
    bpf_program__set_autoload(bpf->progs.on_anchor, choice->probes_runtime);
    bpf_program__set_autoload(bpf->progs.on_breakpoint, choice->probes_runtime && !KERNEL_IS_X86);
    bpf_program__set_autoload(bpf->progs.on_signal, choice->probes_heap);
    bpf_program__set_autoload(bpf->progs.on_syscall_end,
                              choice->source == MAPPINGS_FROM_SYSCALLS || choice->takes_samples);
    bpf_program__set_autoattach(bpf->progs.on_syscall_end, !choice->watched);
    bpf->rodata->takes_samples = choice->takes_samples;
    bpf->rodata->takes_only_samples = choice->watched != NULL;
    bpf_program__set_autoload(bpf->progs.on_gap_search, choice->source == MAPPINGS_FROM_SEARCHES);
    bpf_program__set_autoattach(bpf->progs.calibrate, false);

    bpf->rodata->wakes_reader = choice->watched != NULL;
    if (choice->watched)
        set_wanted_names(bpf, choice->watched);

    if (!stat("/proc/self/ns/pid", &namespace) && namespace.st_ino != FIRST_PID_NAMESPACE_INODE) {
        bpf->rodata->pid_namespace_device =
            (uint64_t)major(namespace.st_dev) << KERNEL_MINOR_BITS | minor(namespace.st_dev);
        bpf->rodata->pid_namespace_inode = namespace.st_ino;
    }
}

static int attach_tracepoints(struct capture_bpf *bpf)
{
    /* First, because attaching after a detach waits for a grace period. */
    if (capture_bpf__attach(bpf))
        return log_errno(
            "cannot attach to the kernel's tracepoints (MEMTRACED_DEBUG=1 shows which)");

    struct bpf_link *calibration = bpf_program__attach(bpf->progs.calibrate);
    if (!calibration)
        return log_errno("cannot attach to the sys_enter tracepoint");
    calibrate_registers(&bpf->bss->task_copy, &bpf->bss->layout);
    bpf_link__destroy(calibration);
    calibrate_exit_code(&bpf->bss->task_copy, &bpf->bss->layout);
    if (!bpf->bss->layout.regs)
        return log_error(-ENOTSUP, "cannot find where this kernel keeps a task's registers");
    return 0;
}

int programs_make_ring(uint64_t size)
{
    int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ring", 0, 0, (__u32)size, NULL);

    return fd < 0 ? log_errno("cannot make a ring buffer of %s", format_size(size).text) : fd;
}

int programs_use_ring(struct programs *programs, int fd, uint64_t size)
{
    if (bpf_map_update_elem(bpf_map__fd(programs->bpf->maps.ring_holder), &(__u32){0}, &fd,
                            BPF_ANY)) {
        int error = log_errno("cannot use a ring buffer of %s", format_size(size).text);

        close(fd);
        return error;
    }
    programs->bpf->bss->shed_stacks_above = size / 4 * 3;
    if (programs->ring_fd >= 0)
        close(programs->ring_fd);
    programs->ring_fd = fd;
    return 0;
}

static int load(struct programs *programs, const struct program_choice *choice)
{
    programs->bpf = capture_bpf__open();
    if (!programs->bpf)
        return log_errno("cannot open the BPF programs");
    configure(programs, choice);
    int ring = programs_make_ring(choice->ring_size);
    if (ring < 0)
        return ring;

    bpf_map__set_inner_map_fd(programs->bpf->maps.ring_holder, ring);
    if (capture_bpf__load(programs->bpf)) {
        int error = log_errno("the kernel rejects the BPF programs (MEMTRACED_DEBUG=1 shows why)");

        close(ring);
        return error;
    }
    return programs_use_ring(programs, ring, choice->ring_size)
               ?: attach_tracepoints(programs->bpf);
}

struct programs *programs_new(const struct program_choice *choice)
{
    struct programs *programs = NEW(struct programs);

    programs->ring_fd = -1;
    if (!getenv("MEMTRACED_DEBUG"))
        libbpf_set_print(NULL);
    if (load(programs, choice)) {
        programs_free(programs);
        return NULL;
    }
    return programs;
}

void programs_free(struct programs *programs)
{
    if (!programs)
        return;
    capture_bpf__destroy(programs->bpf);
    if (programs->ring_fd >= 0)
        close(programs->ring_fd);
    free(programs);
}

bool programs_use_links(const struct programs *programs)
{
    return programs->use_links;
}

struct bpf_program *programs_probe(const struct programs *programs, enum probe_program program)
{
    return programs->probes[program];
}

struct bpf_program *programs_anchor(const struct programs *programs)
{
    return programs->bpf->progs.on_anchor;
}

int programs_breakpoint_fd(const struct programs *programs)
{
    return bpf_program__fd(programs->bpf->progs.on_breakpoint);
}

int programs_sites_fd(const struct programs *programs)
{
    return bpf_map__fd(programs->bpf->maps.sites);
}

int programs_ring_fd(const struct programs *programs)
{
    return programs->ring_fd;
}

uint64_t programs_lost_events(const struct programs *programs)
{
    return __atomic_load_n(&programs->bpf->bss->lost_events, __ATOMIC_RELAXED);
}

struct cpu_hotplug *programs_get_cpus(const struct programs *programs)
{
    return programs->bpf->bss->cpus;
}

bool programs_can_see(const struct programs *programs, pid_t tid)
{
    uint64_t ours = programs->bpf->rodata->pid_namespace_inode;
    char path[64];
    struct stat theirs;

    snprintf(path, sizeof(path), "/proc/%d/ns/pid", tid);
    return !ours || (!stat(path, &theirs) && theirs.st_ino == ours);
}

struct target_state programs_target(const struct programs *programs, pid_t pid)
{
    struct target_state state = {0};

    bpf_map_lookup_elem(bpf_map__fd(programs->bpf->maps.targets), &pid, &state);
    return state;
}

int programs_add_target(struct programs *programs, pid_t pid, bool reports)
{
    struct target_state state = programs_target(programs, pid);

    state.reports = reports;
    return bpf_map_update_elem(bpf_map__fd(programs->bpf->maps.targets), &pid, &state, BPF_ANY);
}

void programs_remove_target(struct programs *programs, pid_t pid)
{
    bpf_map_delete_elem(bpf_map__fd(programs->bpf->maps.targets), &pid);
}

int programs_hook_samples(struct programs *programs, bool is_on)
{
    struct bpf_link **link = &programs->bpf->links.on_syscall_end;

    if (is_on && !*link && !(*link = bpf_program__attach(programs->bpf->progs.on_syscall_end)))
        return -errno;
    if (!is_on) {
        bpf_link__destroy(*link);
        *link = NULL;
    }
    return 0;
}

void programs_read_chunk_headers(struct programs *programs)
{
    programs->bpf->bss->read_chunk_headers = true;
}

void programs_set_stack_top(struct programs *programs, uint32_t tid, uint64_t sp, uint64_t top)
{
    struct stack_key key = {sp >> STACK_GRANULE_BITS, tid};
    struct stack_top value = {top, true};

    bpf_map_update_elem(bpf_map__fd(programs->bpf->maps.stack_tops), &key, &value, BPF_ANY);
}
