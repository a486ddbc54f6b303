#include "capture/targets.h"

#include <sys/mman.h>
#include <time.h>

#include "base/containers.h"
#include "base/text.h"
#include "capture/probing.h"
#include "capture/slots.h"
#include "proc/proc.h"

#define LAST_LOOK_SECONDS 2

struct targets *targets_new(struct capture *capture, bool return_probes)
{
    struct targets *targets = NEW(struct targets);

    targets->capture = capture;
    targets->return_probes = return_probes;
    sh_new_arena(targets->warnings);
    return targets;
}

static void free_target(struct targets *targets, struct target *target)
{
    probing_remove(targets, target, false);
    arrfree(target->probed);
    module_set_clear(&target->modules);
    hmfree(target->seen);
    free(target->name);
    free(target);
}

void targets_detach(struct targets *targets)
{
    map_for_each (entry, targets->by_pid)
        free_target(targets, entry->value);
    hmfree(targets->by_pid);
}

void targets_free(struct targets *targets)
{
    if (!targets)
        return;
    targets_detach(targets);

    shfree(targets->warnings);
    free(targets);
}

size_t targets_count(const struct targets *targets)
{
    return hmlenu(targets->by_pid);
}

bool targets_has(struct targets *targets, pid_t pid)
{
    return hmget(targets->by_pid, pid);
}

pid_t targets_anchor(struct targets *targets, pid_t pid)
{
    const struct target *target = hmget(targets->by_pid, pid);

    return target ? target->anchor : 0;
}

struct target_census targets_census(const struct targets *targets)
{
    struct target_census census = {0};

    map_for_each (entry, targets->by_pid) {
        census.sampled += entry->value->has_sampler;
        census.traced += entry->value->probes_heap;
        census.traced_automatically += entry->value->traced_until_ns != 0;
    }
    return census;
}

bool targets_has_runtime(struct targets *targets, pid_t pid)
{
    const struct target *target = hmget(targets->by_pid, pid);

    return target && target->has_runtime;
}

void target_post(struct targets *targets, const struct target *target, struct notice *notice,
                 const char *text)
{
    notice->pid = target->pid;
    notice_post(&targets->capture->to_drain, notice, text);
}

void targets_throttle(struct targets *targets, pid_t pid, enum throttle_state state)
{
    struct target *target = hmget(targets->by_pid, pid);

    if (target)
        probing_throttle(targets, target, state);
}

void targets_scan(struct targets *targets, pid_t pid)
{
    struct target *target = hmget(targets->by_pid, pid);

    if (target)
        target_scan(targets, target, false);
}

void targets_rename(struct targets *targets, pid_t pid)
{
    struct target *target = hmget(targets->by_pid, pid);

    if (target)
        target_update_name(targets, target);
}

void targets_deepen(struct targets *targets, pid_t pid)
{
    struct target *target = hmget(targets->by_pid, pid);

    if (target && !target->is_deep)
        target_scan(targets, target, true);
}

void targets_choose(struct targets *targets, pid_t pid)
{
    struct target *target = hmget(targets->by_pid, pid);

    if (!target)
        return;
    target->is_chosen = true;
    slots_share_out(targets, target);
}

static void sample(struct targets *targets, struct target *target, pid_t tid, bool force)
{
    if (target->shares_memory || target->is_ending)
        return;
    struct notice notice = {.type = NOTICE_SAMPLE,
                            .sample = sampling_poll(&target->sampling, target->pid, tid, force)};
    if (notice.sample.snapshot)
        target_post(targets, target, &notice, NULL);
}

void targets_sample(struct targets *targets, bool force)
{
    map_for_each (entry, targets->by_pid) {
        struct target *target = entry->value;

        /* Without perf records nobody tells us that the anchor has gone. */
        sample(targets, target,
               targets->capture->programs ? target->anchor : proc_live_thread(target->pid), force);
    }
}

void targets_want_sample(struct targets *targets, pid_t pid)
{
    struct target *target = hmget(targets->by_pid, pid);

    if (!target)
        return;
    target->sampling.is_wanted = true;
    sample(targets, target, target->anchor, false);
}

static bool has_anonymous_code(pid_t tid)
{
    struct maps maps;
    bool is_found = false;

    maps_read(tid, &maps);
    array_for_each (mapping, maps.entries)
        is_found |= mapping->protection & PROT_EXEC &&
                    (!*mapping->name || text_starts_with(mapping->name, "[anon:"));
    maps_free(&maps);
    return is_found;
}

void targets_thread_exits(struct targets *targets, pid_t pid, pid_t tid)
{
    struct target *target = hmget(targets->by_pid, pid);

    if (!target || target->is_ending || !proc_is_ending(pid, tid))
        return;
    sample(targets, target, tid, true);
    target->is_ending = true;
    if (!target->has_runtime && !(target->is_deep && has_anonymous_code(tid)))
        return;
    /* Java frames and copied libraries are named from the process's memory, which is about to go.
     */
    target_post(targets, target, &(struct notice){.type = NOTICE_LAST_LOOK}, NULL);
    sem_timedwait(&targets->capture->caught_up,
                  &(struct timespec){.tv_sec = time(NULL) + LAST_LOOK_SECONDS});
}

static struct target *add(struct targets *targets, pid_t pid, pid_t parent,
                          enum beginning beginning)
{
    struct target *target = NEW(struct target);

    *target = (struct target){
        .pid = pid,
        .anchor = proc_live_thread(pid) ?: pid,
        .held = beginning != BEGAN_RUNNING,
        .from_start = beginning != BEGAN_RUNNING,
        .shares_memory = beginning == BEGAN_SHARING,
        .name = must_strdup(""),
    };
    hmput(targets->by_pid, pid, target);
    target_post(targets, target,
                &(struct notice){.type = NOTICE_BEGIN, .parent = parent, .beginning = beginning},
                NULL);
    return target;
}

void targets_watch(struct targets *targets, pid_t pid, pid_t parent, bool is_deep)
{
    target_scan(targets, add(targets, pid, parent, BEGAN_RUNNING), is_deep);
}

int targets_begin(struct targets *targets, pid_t pid, pid_t parent, enum beginning beginning)
{
    struct target *target = add(targets, pid, parent, beginning);

    target->probes_heap = targets->capture->probes_heap;
    target->is_deep = targets->capture->programs;
    target->is_chosen = true;
    target_post_thread_names(targets, target);
    int error = target_scan(targets, target, false);
    sample(targets, target, target->anchor, true);
    if (beginning == BEGAN_RUNNING && !error)
        target_explain_if_unprobed(targets, target);
    return error;
}

void targets_exec(struct targets *targets, pid_t pid, bool held)
{
    struct target *target = hmget(targets->by_pid, pid);

    if (!target)
        return;
    probing_after_exec(targets, target);
    hmfree(target->seen);
    target->anchor = pid;
    target->held = target->from_start = held;
    target->shares_memory = target->has_note = target->is_translated = false;
    target->name[0] = '\0';
    target->is_ending = target->has_runtime = target->has_sampler = false;
    if (!targets->capture->programs)
        target_post(targets, target, &(struct notice){.type = NOTICE_EXEC}, NULL);
    target_scan(targets, target, false);
    sample(targets, target, pid, true);
}

void targets_release(struct targets *targets, pid_t pid)
{
    struct target *target = hmget(targets->by_pid, pid);

    if (!target)
        return;
    target->held = false;
    target_explain_if_unprobed(targets, target);
}

void targets_thread_ended(struct targets *targets, pid_t pid, pid_t tid)
{
    struct target *target = hmget(targets->by_pid, pid);
    pid_t heir = target && tid == target->anchor ? proc_live_thread(pid) : 0;

    /* If it is the same thread again, that is the one which called exec. */
    if (!heir || heir == tid)
        return;
    target->anchor = heir;
    probing_move(targets, target);
    /* The heir may have ended before the drain could know to tell us. */
    if (!proc_thread_is_live(pid, heir))
        targets_thread_ended(targets, pid, heir);
}

void targets_forget(struct targets *targets, pid_t pid)
{
    struct target *target = hmget(targets->by_pid, pid);

    if (target)
        free_target(targets, target);
    (void)hmdel(targets->by_pid, pid);
}

void targets_end(struct targets *targets, pid_t pid, int status)
{
    struct target *target = hmget(targets->by_pid, pid);
    struct programs *programs = targets->capture->programs;

    if (!target)
        return;
    if (status < 0 && programs)
        status = (int)programs_target(programs, pid).wait_status_plus_1 - 1;
    target_post(targets, target, &(struct notice){.type = NOTICE_END, .status = status}, NULL);
    if (programs)
        programs_remove_target(programs, pid);
    targets_forget(targets, pid);
}
