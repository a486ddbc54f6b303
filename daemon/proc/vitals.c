#include "proc/vitals.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/containers.h"
#include "base/units.h"
#include "proc/proc.h"

#define NO_CGROUP_LIMIT (1ULL << 62)

/* What a process can still have, in bytes. */
struct memory_capacity {
    uint64_t resident;
    uint64_t swap;
    uint64_t total; /* a limit on the two together */
};

static uint64_t bytes_in(const char *text, const char *field)
{
    long long kilobytes = proc_number_in(text, field);

    return (uint64_t)MAX(kilobytes, 0) * KIB;
}

bool vitals_read(pid_t pid, pid_t tid, struct vitals_record *vitals)
{
    char *status = proc_read(tid, "status");
    bool has_memory = proc_number_in(status, "VmRSS") >= 0;
    struct rlimit files = {0};

    prlimit(pid, RLIMIT_NOFILE, NULL, &files);
    *vitals = (struct vitals_record){
        .resident = bytes_in(status, "VmRSS"),
        .anonymous = bytes_in(status, "RssAnon"),
        .swapped = bytes_in(status, "VmSwap"),
        .threads = (uint64_t)proc_number_in(status, "Threads"),
        .descriptors_plus_1 = (uint64_t)(proc_count_descriptors(tid) + 1),
        .max_descriptors = files.rlim_cur == RLIM_INFINITY ? 0 : files.rlim_cur,
    };
    free(status);
    return has_memory;
}

/* The number that follows `label` in one of a cgroup's files; `absent` if there is none. */
static uint64_t read_cgroup_number(const char *directory, const char *file, const char *label,
                                   uint64_t absent)
{
    char *path = must_format("%s/%s", directory, file), *text = read_whole_file(path, NULL);
    const char *at = text ? strstr(text, label) : NULL;
    bool has_number = at && isdigit((unsigned char)at[strlen(label)]);
    uint64_t number = has_number ? strtoull(at + strlen(label), NULL, 10) : absent;

    free(text);
    free(path);
    return number;
}

static uint64_t read_cgroup_limit(const char *directory, const char *file)
{
    return read_cgroup_number(directory, file, "", NO_CGROUP_LIMIT);
}

static void apply_limit(uint64_t *capacity, uint64_t limit, uint64_t used)
{
    *capacity = MIN(*capacity, limit - MIN(limit, used));
}

/* In both versions only anonymous memory counts as used, since the kernel drops files' pages. */
static void apply_version_1_limits(struct memory_capacity *capacity, const char *directory)
{
    uint64_t limit = read_cgroup_limit(directory, "memory.limit_in_bytes");

    /* The limit with swap is never the lower one. */
    if (limit >= NO_CGROUP_LIMIT)
        return;
    uint64_t anonymous = read_cgroup_number(directory, "memory.stat", "total_rss ", 0);
    uint64_t swapped = read_cgroup_number(directory, "memory.stat", "total_swap ", 0);

    apply_limit(&capacity->resident, limit, anonymous);
    apply_limit(&capacity->total, read_cgroup_limit(directory, "memory.memsw.limit_in_bytes"),
                anonymous + swapped);
}

/* Past memory.high a process that cannot swap is stalled, and Android 17 then kills it. */
static void apply_version_2_limits(struct memory_capacity *capacity, const char *directory)
{
    uint64_t hard_limit = read_cgroup_limit(directory, "memory.max");
    uint64_t throttle_limit = read_cgroup_limit(directory, "memory.high");
    uint64_t swap_limit = read_cgroup_limit(directory, "memory.swap.max");

    if (MIN(hard_limit, throttle_limit) < NO_CGROUP_LIMIT)
        apply_limit(&capacity->resident, MIN(hard_limit, throttle_limit),
                    read_cgroup_number(directory, "memory.stat", "anon ", 0));
    if (swap_limit < NO_CGROUP_LIMIT)
        apply_limit(&capacity->swap, swap_limit,
                    read_cgroup_number(directory, "memory.swap.current", "", 0));
}

static const struct hierarchy {
    const char *marker; /* before the path, in /proc/PID/cgroup */
    const char *root;
    void (*apply_limits)(struct memory_capacity *capacity, const char *directory);
} hierarchies[] = {
    {":memory:", "/sys/fs/cgroup/memory", apply_version_1_limits},
    {"0::", "/sys/fs/cgroup", apply_version_2_limits},
};

/* Those of the process's own cgroup, and of each above it. */
static void apply_cgroup_limits(struct memory_capacity *capacity, const char *memberships,
                                const struct hierarchy *hierarchy)
{
    const char *line = memberships ? strstr(memberships, hierarchy->marker) : NULL;

    if (!line)
        return;
    line += strlen(hierarchy->marker);
    char *directory = must_format("%s%.*s", hierarchy->root, (int)strcspn(line, "\n"), line);
    for (; strlen(directory) >= strlen(hierarchy->root); *strrchr(directory, '/') = '\0')
        hierarchy->apply_limits(capacity, directory);
    free(directory);
}

uint64_t vitals_available_memory(pid_t tid)
{
    char *text = read_whole_file("/proc/meminfo", NULL), *memberships = proc_read(tid, "cgroup");
    struct memory_capacity capacity = {bytes_in(text, "MemAvailable"), bytes_in(text, "SwapFree"),
                                       NO_CGROUP_LIMIT};
    bool is_known = capacity.resident;

    for (size_t i = 0; i < COUNT_OF(hierarchies); i++)
        apply_cgroup_limits(&capacity, memberships, &hierarchies[i]);
    free(memberships);
    free(text);
    uint64_t bytes = MIN(capacity.resident + capacity.swap, capacity.total);
    return is_known ? MAX(bytes, 1) : 0;
}
