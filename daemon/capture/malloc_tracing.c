#include "capture/malloc_tracing.h"

#include "base/containers.h"
#include "base/log.h"
#include "capture/attachment.h"
#include "capture/probing.h"

#define MOST_AUTOMATIC_TRACES 4

void malloc_tracing_size_ring(struct targets *targets, bool is_large)
{
    struct capture *capture = targets->capture;
    struct notice change = {.type = NOTICE_RING,
                            .ring_size =
                                is_large ? default_ring_size() : capture->watch->ring_size};

    if (is_large == targets->has_large_ring || default_ring_size() <= capture->watch->ring_size ||
        (change.status = programs_make_ring(change.ring_size)) < 0)
        return;
    targets->has_large_ring = is_large;
    notice_ask(&capture->to_drain, &change);
}

static void probe(struct targets *targets, struct target *target)
{
    malloc_tracing_size_ring(targets, true);
    /* The last probes must be gone, or calls would be reported twice. */
    attachments_wait();
    hmfree(target->seen);
    target->probes_heap = true;
    target_scan(targets, target, true);
    target_explain_if_unprobed(targets, target);
    target->probes_heap = probing_has_allocator(target);
}

static const char *start(struct targets *targets, struct target *target, bool is_automatic)
{
    const struct capture *capture = targets->capture;

    if (!capture->probes_heap)
        return "malloc cannot be traced here: memtraced doctor says why";
    if (target->has_sampler)
        return "its heap is sampled already";
    if (is_automatic && (target->probes_heap ||
                         targets_census(targets).traced_automatically == MOST_AUTOMATIC_TRACES))
        return "enough is being traced";
    /* Apps hook malloc inline, and a hook that copies a probe dies of it. */
    if (is_automatic && target->has_runtime && !target->is_chosen)
        return "an app's malloc is traced only if --pid or --name chose it";
    if (!target->probes_heap)
        probe(targets, target);
    if (!target->probes_heap)
        return "its malloc cannot be probed: its notes say why";
    if (is_automatic)
        target->traced_until_ns = awake_time_ns() + capture->watch->auto_trace_ns;
    return NULL;
}

static void stop(struct targets *targets, struct target *target)
{
    if (!target->probes_heap)
        return;
    target->probes_heap = false;
    target->traced_until_ns = 0;
    /* The books close before the first probe goes, or a free could be missed. */
    target_post(targets, target, &(struct notice){.type = NOTICE_UNPROBED}, NULL);
    probing_remove(targets, target, true);
}

void malloc_tracing_serve(struct targets *targets, const struct notice *request)
{
    struct target *target = hmget(targets->by_pid, request->pid);
    const char *refusal = NULL;

    if (!target)
        refusal = "the process has ended";
    else if (request->status == TRACING_OFF)
        stop(targets, target);
    else
        refusal = start(targets, target, request->status == TRACING_AUTOMATIC);
    if (request->answer) {
        request->answer->refusal = refusal;
        sem_post(&request->answer->given);
    } else if (refusal) {
        log_info("memtraced: malloc of pid %d is not traced: %s", request->pid, refusal);
    }
}

void malloc_tracing_expire(struct targets *targets, pid_t pid, uint64_t now_ns)
{
    struct target *target = hmget(targets->by_pid, pid);

    if (target && target->traced_until_ns && now_ns >= target->traced_until_ns)
        stop(targets, target);
}
