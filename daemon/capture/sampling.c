#include "capture/sampling.h"

#include <sys/param.h>

/* mprotect splits mappings, and one may replace another, with no change in size. */
#define LONGEST_REST_NS NS_PER_SECOND
/* Reading a map takes a share of the time: less while the end is far off. */
#define REST_PER_WORK 20
#define REST_PER_WORK_NEAR_LIMIT 4

static bool is_near_limit(const struct snapshot *snapshot, uint64_t size)
{
    return size > limits_total(&snapshot->limits) / 2 ||
           arrlenu(snapshot->maps.entries) > snapshot->limits.max_mappings / 2;
}

struct space_sample sampling_poll(struct sampling *sampling, pid_t pid, pid_t tid, bool force)
{
    struct proc_memory memory = proc_memory(tid);
    uint64_t now = awake_time_ns(), rested = now - sampling->sampled_ns;
    bool has_changed = memory.size != sampling->size || sampling->is_wanted;

    /* Time in which the process could not run says nothing about its trend. */
    if (sampling->checked_ns && !(memory.is_stopped && sampling->was_stopped))
        sampling->awake_ns += now - sampling->checked_ns;
    sampling->checked_ns = now;
    sampling->was_stopped = memory.is_stopped;
    if (!force && rested < MAX(sampling->rest_ns, has_changed ? 0 : LONGEST_REST_NS))
        return (struct space_sample){0};

    struct space_sample sample = {.began_ns = boot_time_ns(), .awake_ns = sampling->awake_ns};
    sample.snapshot = snapshot_take(pid, tid, SNAPSHOT_QUICK);
    sampling->sampled_ns = now;
    sampling->size = memory.size;
    sampling->is_wanted = false;
    if (sample.snapshot)
        sampling->rest_ns = (awake_time_ns() - now) * (is_near_limit(sample.snapshot, memory.size)
                                                           ? REST_PER_WORK_NEAR_LIMIT
                                                           : REST_PER_WORK);
    return sample;
}
