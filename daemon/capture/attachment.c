#include "capture/attachment.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/thread.h"
#include "capture/uprobe_link.h"

/* Removals that run together share their grace periods. */
#define MOST_REMOVALS_AT_ONCE 256

struct attachment {
    struct programs *programs;
    const struct probe_plan *plan;
    char path[32];
    int *links;
    struct bpf_link **perf_probes;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    unsigned running;
} removals = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};

/* Waits until at most `most` removals are running, then adds `change` to their number. */
static void count_removals(unsigned most, int change)
{
    pthread_mutex_lock(&removals.lock);
    while (removals.running > most)
        pthread_cond_wait(&removals.changed, &removals.lock);
    removals.running += (unsigned)change;
    pthread_cond_broadcast(&removals.changed);
    pthread_mutex_unlock(&removals.lock);
}

static void *remove_link(void *fd)
{
    close((int)(intptr_t)fd);
    count_removals(UINT32_MAX, -1);
    return NULL;
}

static void *remove_perf_probes(void *array)
{
    struct bpf_link **probes = array;

    /* One after another: the kernel holds one lock for all of them. */
    array_for_each (probe, probes)
        bpf_link__destroy(*probe);
    arrfree(probes);
    count_removals(UINT32_MAX, -1);
    return NULL;
}

static void start_removal(void *(*remove)(void *), void *what)
{
    count_removals(MOST_REMOVALS_AT_ONCE - 1, 1);
    pthread_detach(thread_start("detach", remove, what));
}

void attachments_wait(void)
{
    count_removals(0, 0);
}

void attachment_free(struct attachment *attachment)
{
    if (!attachment)
        return;
    array_for_each (link, attachment->links)
        start_removal(remove_link, (void *)(intptr_t)*link);
    if (attachment->perf_probes)
        start_removal(remove_perf_probes, attachment->perf_probes);
    arrfree(attachment->links);
    free(attachment);
}

static uint64_t *file_offsets(const struct probe_plan *plan, enum probe_program program)
{
    uint64_t *offsets = NULL, offset;

    array_for_each (address, plan->addresses[program]) {
        if (module_file_offset(plan->module, *address, &offset))
            arrput(offsets, offset);
    }
    return offsets;
}

static int attach_link(struct attachment *attachment, enum probe_program program, pid_t pid)
{
    uint64_t *offsets = file_offsets(attachment->plan, program);
    int fd = bpf_program__fd(programs_probe(attachment->programs, program));
    int link = offsets ? uprobe_link_create(fd, attachment->path, offsets, arrlenu(offsets),
                                            is_return_probe(program), pid)
                       : 0;

    if (offsets && link >= 0)
        arrput(attachment->links, link);
    arrfree(offsets);
    return link < 0 ? link : 0;
}

static int attach_perf_probes(struct attachment *attachment, enum probe_program program, pid_t tid)
{
    bool only_anchor = programs_use_links(attachment->programs);
    struct bpf_program *handler = only_anchor ? programs_anchor(attachment->programs)
                                              : programs_probe(attachment->programs, program);
    uint64_t *offsets = file_offsets(attachment->plan, program);
    int error = 0;

    for (size_t i = 0; i < arrlenu(offsets) && !error; i++) {
        struct bpf_link *probe = bpf_program__attach_uprobe(
            handler, !only_anchor && is_return_probe(program), tid, attachment->path, offsets[i]);

        if (probe)
            arrput(attachment->perf_probes, probe);
        else
            error = -errno;
    }
    arrfree(offsets);
    return error;
}

int attachment_anchor(struct attachment *attachment, pid_t tid)
{
    struct bpf_link **old = attachment->perf_probes;
    int error = tid > 0 ? 0 : -ESRCH;

    attachment->perf_probes = NULL;
    for (enum probe_program program = 0; program < PROBE_PROGRAM_COUNT && !error; program++)
        error = attach_perf_probes(attachment, program, tid);
    if (old)
        start_removal(remove_perf_probes, old);
    return error;
}

struct attachment *attachment_new(struct programs *programs, const struct probe_plan *plan,
                                  pid_t pid, pid_t tid)
{
    struct attachment *attachment = NEW(struct attachment);
    bool use_links = programs_use_links(programs);
    int error = 0;

    attachment->programs = programs;
    attachment->plan = plan;
    /* This reaches the very file that is mapped, even a deleted one in another namespace. */
    snprintf(attachment->path, sizeof(attachment->path), "/proc/self/fd/%d", plan->module->fd);
    for (enum probe_program program = 0; use_links && program < PROBE_PROGRAM_COUNT && !error;
         program++)
        error = attach_link(attachment, program, pid);
    if (!error && (!use_links || tid != pid))
        error = attachment_anchor(attachment, tid);
    if (error) {
        attachment_free(attachment);
        errno = -error;
        return NULL;
    }
    return attachment;
}
