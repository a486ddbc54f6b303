/* The processes that we follow, and their probes. Only the supervisor's thread calls this. */
#pragma once

#include "art/throttle.h"
#include "capture/shared.h"

struct targets;

struct target_census {
    size_t sampled;
    size_t traced;
    size_t traced_automatically;
};

struct targets *targets_new(struct capture *capture, bool return_probes);
/* Removes every probe. */
void targets_detach(struct targets *targets);
void targets_free(struct targets *targets);

size_t targets_count(const struct targets *targets);
struct target_census targets_census(const struct targets *targets);
bool targets_has(struct targets *targets, pid_t pid);
/* The thread that it is read through. */
pid_t targets_anchor(struct targets *targets, pid_t pid);
bool targets_has_runtime(struct targets *targets, pid_t pid);
/* What has been probed so far, in words, for the caller to free. */
char *targets_describe_probes(const struct targets *targets);
/* Takes `reason` over, which becomes a note of that process and a warning. */
void targets_mark_incomplete(struct targets *targets, pid_t pid, char *reason);

/* Each of these also scans. A process that we launched is held, and so misses nothing, from its
 * beginning and from each exec until targets_release(). */
int targets_begin(struct targets *targets, pid_t pid, pid_t parent, enum beginning beginning);
void targets_exec(struct targets *targets, pid_t pid, bool held);
void targets_release(struct targets *targets, pid_t pid);

/* Tells the drain of the process's new code, and probes what it has plans for. */
void targets_scan(struct targets *targets, pid_t pid);
/* Is the code at this address a dynamic loader that has yet to map the allocator? */
bool targets_find_loader(struct targets *targets, pid_t pid, uint64_t pc, struct map_entry *code);

/* Reads the maps that are due, or with `force` all of them. */
void targets_sample(struct targets *targets, bool force);
void targets_throttle(struct targets *targets, pid_t pid, enum throttle_state state);
void targets_want_sample(struct targets *targets, pid_t pid);
/* The thread is held on its way out: the last chance to see the process's map. */
void targets_thread_exits(struct targets *targets, pid_t pid, pid_t tid);
void targets_thread_ended(struct targets *targets, pid_t pid, pid_t tid);
/* For a recording. With a `status` of -1, BPF is asked for it. */
void targets_end(struct targets *targets, pid_t pid, int status);

/* For a watch, which leaves malloc alone, and reads maps by itself. Only a deep target has its code
 * looked at and its mappings reported. One with ART or the sampler is always deep. */
void targets_watch(struct targets *targets, pid_t pid, pid_t parent, bool is_deep);
/* The user named it, so it may have hardware breakpoints. */
void targets_choose(struct targets *targets, pid_t pid);
void targets_deepen(struct targets *targets, pid_t pid);
void targets_rename(struct targets *targets, pid_t pid);
/* Removes its probes, and tells nobody. */
void targets_forget(struct targets *targets, pid_t pid);
