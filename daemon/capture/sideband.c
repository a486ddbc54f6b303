#include "capture/sideband.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/units.h"

/* Every record ends with its time. */
struct perf_record {
    struct perf_event_header header;
    union {
        struct {
            uint32_t pid, tid;
            uint64_t start, size, offset;
            uint32_t major, minor;
            uint64_t inode, generation;
            uint32_t protection, flags;
            char name[PATH_MAX + 2 * sizeof(uint64_t)];
        } mapping;
        struct {
            uint32_t pid, tid;
            char name[16];
        } naming;
        struct {
            uint32_t pid, parent_pid, tid, parent_tid;
        } task;
    };
};

struct cpu_buffer {
    int fd;
    struct perf_event_mmap_page *page; /* NULL while the CPU is offline */
    uint32_t tried_generation;
};

struct sideband {
    struct cpu_buffer *buffers; /* by CPU number */
    struct cpu_hotplug *cpus;
    size_t mapped_size;
};

/* An offline CPU is no error. */
static int open_cpu(struct sideband *sideband, int cpu)
{
    struct perf_event_attr attributes = {
        .size = sizeof(attributes),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .use_clockid = 1,
        .clockid = CLOCK_BOOTTIME,
        /* Wake at once, to open a mapped file before it can be deleted. */
        .watermark = 1,
        .wakeup_watermark = 1,
    };
    struct cpu_buffer *buffer = &sideband->buffers[cpu];
    struct cpu_hotplug *hotplug = &sideband->cpus[cpu];

    buffer->tried_generation = __atomic_load_n(&hotplug->generation, __ATOMIC_ACQUIRE);
    int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno == ENODEV ? 0 : log_errno("cannot open a perf event on CPU %d", cpu);
    void *page = mmap(NULL, sideband->mapped_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED) {
        int error = log_errno("cannot map a perf buffer");

        close(fd);
        return error;
    }
    buffer->fd = fd;
    buffer->page = page;
    __atomic_store_n(&hotplug->opened_generation, buffer->tried_generation, __ATOMIC_RELEASE);
    return 0;
}

static void close_cpu(const struct sideband *sideband, struct cpu_buffer *buffer)
{
    if (!buffer->page)
        return;
    munmap(buffer->page, sideband->mapped_size);
    close(buffer->fd);
    buffer->page = NULL;
}

struct sideband *sideband_new(size_t size, struct cpu_hotplug *cpus)
{
    struct sideband *sideband = NEW(struct sideband);
    long cpu_count = MIN(sysconf(_SC_NPROCESSORS_CONF), MAX_CPUS);

    sideband->mapped_size = (size_t)getpagesize() + size;
    sideband->cpus = cpus;
    for (int cpu = 0; cpu < cpu_count; cpu++) {
        arrput(sideband->buffers, (struct cpu_buffer){0});
        if (open_cpu(sideband, cpu)) {
            sideband_free(sideband);
            return NULL;
        }
    }
    return sideband;
}

void sideband_free(struct sideband *sideband)
{
    if (!sideband)
        return;
    array_for_each (buffer, sideband->buffers)
        close_cpu(sideband, buffer);
    arrfree(sideband->buffers);
    free(sideband);
}

void sideband_add_pollfds(const struct sideband *sideband, struct pollfd **fds)
{
    array_for_each (buffer, sideband->buffers) {
        if (buffer->page)
            arrput(*fds, ((struct pollfd){.fd = buffer->fd, .events = POLLIN}));
    }
}

static void convert(const struct perf_record *record, struct notice ***notices)
{
    struct notice notice = {
        .pid = (pid_t)record->task.pid, .tid = (pid_t)record->naming.tid, .is_from_kernel = true};
    const char *text = NULL;

    memcpy(&notice.time_ns, (const char *)record + record->header.size - sizeof(uint64_t),
           sizeof(uint64_t));
    switch (record->header.type) {
    case PERF_RECORD_MMAP2:
        notice.type = NOTICE_MAPPED;
        notice.mapping = (struct map_entry){
            .start = record->mapping.start,
            .end = record->mapping.start + record->mapping.size,
            .offset = record->mapping.offset,
            .inode = record->mapping.inode,
            .device = map_device(record->mapping.major, record->mapping.minor),
        };
        text = record->mapping.name;
        break;
    case PERF_RECORD_COMM:
        notice.type =
            record->header.misc & PERF_RECORD_MISC_COMM_EXEC ? NOTICE_EXEC : NOTICE_THREAD_NAMED;
        text = record->naming.name;
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        notice.type =
            record->header.type == PERF_RECORD_FORK ? NOTICE_THREAD_BEGIN : NOTICE_THREAD_END;
        notice.tid = (pid_t)record->task.tid;
        notice.parent = (pid_t)record->task.parent_tid;
        notice.parent_pid = (pid_t)record->task.parent_pid;
        break;
    case PERF_RECORD_LOST:
        notice.type = NOTICE_OVERFLOW;
        notice.spoils_totals = true;
        break;
    default:
        return;
    }
    arrput(*notices, notice_new(&notice, text));
}

static void copy_out(const struct perf_event_mmap_page *page, uint64_t position, void *to,
                     size_t size)
{
    const char *data = (const char *)page + page->data_offset;
    size_t at = position % page->data_size, first = MIN(size, page->data_size - at);

    memcpy(mempcpy(to, data + at, first), data, size - first);
}

static void read_records(struct perf_event_mmap_page *page, struct notice ***notices)
{
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    struct perf_record record;

    for (uint64_t tail = page->data_tail; tail != head; tail += record.header.size) {
        copy_out(page, tail, &record.header, sizeof(record.header));
        if (record.header.size <= sizeof(record)) {
            copy_out(page, tail, &record, record.header.size);
            convert(&record, notices);
        }
    }
    __atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}

/* The old event goes first, or a record could come twice. Of what is missed meanwhile, BPF counts
 * execs and threads as losses, and /proc has the rest. */
static void reopen_cpu(struct sideband *sideband, int cpu, struct notice ***notices)
{
    close_cpu(sideband, &sideband->buffers[cpu]);
    open_cpu(sideband, cpu);
    struct notice gap = {.type = NOTICE_OVERFLOW, .time_ns = boot_time_ns()};

    arrput(*notices, notice_new(&gap, NULL));
}

void sideband_read(struct sideband *sideband, struct notice ***notices)
{
    for (int cpu = 0; cpu < arrlen(sideband->buffers); cpu++) {
        const struct cpu_buffer *buffer = &sideband->buffers[cpu];
        uint32_t generation = __atomic_load_n(&sideband->cpus[cpu].generation, __ATOMIC_ACQUIRE);

        if (buffer->page)
            read_records(buffer->page, notices);
        if (generation != buffer->tried_generation)
            reopen_cpu(sideband, cpu, notices);
    }
}
