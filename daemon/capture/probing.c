#include "capture/probing.h"

#include <errno.h>

#include "base/containers.h"
#include "base/log.h"
#include "capture/attachment.h"
#include "capture/breakpoints.h"
#include "capture/sites.h"
#include "probes/live_code.h"
#include "probes/plans.h"
#include "proc/proc.h"

#define NO_BIAS UINT64_MAX

static void free_plans(void *array)
{
    struct probe_plan **plans = array;

    array_for_each (plan, plans)
        probe_plan_free(*plan);
    arrfree(plans);
}

struct probe_plan **probing_plans(const struct targets *targets, const struct module *module)
{
    struct module_annex *plans = module ? module_annex(module, ANNEX_PLANS) : NULL;

    if (plans && !plans->free)
        *plans = (struct module_annex){probe_plans_new(module, targets->return_probes), free_plans};
    return plans ? plans->contents : NULL;
}

bool probing_wants(const struct targets *targets, const struct target *target,
                   const struct probe_plan *plan)
{
    return plan->calls &&
           (plan->allocator ? target->probes_heap : targets->capture->probes_runtime);
}

void probing_unmap(struct targets *targets, const struct target *target,
                   struct probed_module *probed)
{
    if (probed->mapped && !probed->plan->allocator)
        sites_remove(targets->capture->programs, probed->plan, target->pid, probed->bias);
    breakpoints_free(probed->breakpoints);
    probed->breakpoints = NULL;
    probed->mapped = probed->wants_slots = false;
}

void probing_announce(struct targets *targets, const struct target *target,
                      const struct probed_module *probed)
{
    target_post(targets, target,
                &(struct notice){.type = NOTICE_PROBED,
                                 .plan = probed->plan,
                                 .bias = probed->bias,
                                 .is_late = !target->held},
                NULL);
}

static struct probed_module *probed_module_of(struct target *target, const struct probe_plan *plan)
{
    array_for_each (probed, target->probed) {
        if (probed->plan == plan)
            return probed;
    }
    arrput(target->probed, ((struct probed_module){.plan = plan, .bias = NO_BIAS}));
    return &arrlast(target->probed);
}

/* Old probes must be gone before new ones come, or calls would be reported twice. */
static void detach_now(struct probed_module *probed)
{
    if (!probed->attachment)
        return;
    attachment_free(probed->attachment);
    attachments_wait();
    probed->attachment = NULL;
}

static bool attach(struct targets *targets, struct target *target, struct probed_module *probed)
{
    struct programs *programs = targets->capture->programs;
    const char *path = probed->plan->module->path;

    /* Perf probes go by address space, so the parent's fire for it already. */
    if (target->shares_memory && !programs_use_links(programs))
        return true;
    if (probed->plan->chunk_format != CHUNK_FORMAT_NONE)
        programs_read_chunk_headers(programs);
    detach_now(probed);
    probed->attachment = attachment_new(programs, probed->plan, target->pid, target->anchor);
    int error = errno;
    if (!probed->attachment && proc_live_thread(target->pid))
        target_note(targets, target, probed->plan->allocator,
                    must_format("cannot probe %s: %s", path, strerror(error)));
    else if (probed->attachment && probed->plan->allocator && target->from_start && !target->held)
        target_note(
            targets, target, true,
            must_format("%s was loaded while the process ran, so its first calls were missed",
                        path));
    return probed->attachment;
}

static void probe(struct targets *targets, struct target *target, const struct probe_plan *plan,
                  uint64_t bias)
{
    struct live_code code = live_code_check(plan, target->anchor, bias);

    if (code.patched)
        target_note(
            targets, target, plan->allocator,
            must_format("%s in %s has been hooked by something else, so that library is not probed",
                        plan->allocator ? heap_function_name(code.patched->function)
                                        : code.patched->runtime->name,
                        plan->module->path));
    if (code.patched || !code.readable)
        return;
    struct probed_module *probed = probed_module_of(target, plan);
    /* A hook's mprotect splits the mapping, and so shows it to us again. */
    if (probed->mapped && probed->bias == bias)
        return;
    probing_unmap(targets, target, probed);
    if (!plan->allocator && sites_set(targets->capture->programs, plan, target->pid, bias, true)) {
        target_note(targets, target, false,
                    must_strdup("too many processes with ART are being traced"));
        return;
    }
    probed->bias = bias;
    probed->mapped = true;
    bool is_live =
        (probed->attachment && code.has_all_breakpoints) || attach(targets, target, probed);
    /* The kernel says nothing when it skips a page that a hook has left writable. */
    if (is_live && (code = live_code_check(plan, target->anchor, bias)).readable &&
        !code.has_all_breakpoints) {
        target_note(
            targets, target, plan->allocator,
            must_format("the code of %s is writable, so it cannot be probed", plan->module->path));
        is_live = false;
    }
    if (is_live)
        probing_announce(targets, target, probed);
    else
        probing_unmap(targets, target, probed);
}

static void wish_for_slots(struct targets *targets, struct target *target,
                           const struct probe_plan *plan, uint64_t bias)
{
    struct probed_module *probed = probed_module_of(target, plan);

    if (probed->bias == bias)
        return;
    probing_unmap(targets, target, probed);
    probed->bias = bias;
    probed->wants_slots = true;
}

void probing_use_plans(struct targets *targets, struct target *target, const struct module *module,
                       const struct map_entry *mapping)
{
    struct probe_plan **plans = probing_plans(targets, module);
    uint64_t size = mapping->end - mapping->start, bias;

    if (!plans || !module_load_bias(module, mapping->start, size, mapping->offset, &bias))
        return;
    array_for_each (each, plans) {
        const struct probe_plan *plan = *each;

        /* Between vfork and exec a child uses the heap, but never the runtime. */
        if (!plan->allocator && target->shares_memory)
            continue;
        target->has_runtime |= !plan->allocator;
        target_post(targets, target,
                    &(struct notice){.type = NOTICE_PLAN, .plan = plan, .bias = bias}, NULL);
        if (!probing_wants(targets, target, plan) ||
            plan->calls[0].entry + bias - mapping->start >= size)
            continue;
        (plan->uses_breakpoints ? wish_for_slots : probe)(targets, target, plan, bias);
    }
}

bool probing_has_allocator(const struct target *target)
{
    array_for_each (probed, target->probed) {
        if (probed->mapped && probed->plan->allocator)
            return true;
    }
    return false;
}

void probing_throttle(struct targets *targets, struct target *target, enum throttle_state state)
{
    array_for_each (probed, target->probed) {
        if (!probed->mapped || !(probed->plan->measures & MEASURES_OF_REFERENCES))
            continue;
        sites_set(targets->capture->programs, probed->plan, target->pid, probed->bias,
                  state == THROTTLE_FULL);
        if (state == THROTTLE_OFF) {
            log_warning("%s (pid %d) churns JNI references, so their probes have been removed",
                        target->name, target->pid);
            attachment_free(probed->attachment);
            probed->attachment = NULL;
            if (probed->breakpoints)
                probing_unmap(targets, target, probed);
        }
    }
}

void probing_move(struct targets *targets, struct target *target)
{
    bool missed = false;

    array_for_each (probed, target->probed) {
        if (!probed->attachment || !probed->mapped)
            continue;
        missed |= !programs_use_links(targets->capture->programs) ||
                  !live_code_check(probed->plan, target->anchor, probed->bias).has_all_breakpoints;
        attachment_anchor(probed->attachment, target->anchor);
    }
    if (missed && proc_live_thread(target->pid))
        target_note(
            targets, target, true,
            must_strdup("the thread that the probes hung on has exited, and calls were missed "
                        "until they had been moved; Linux 6.10 and later avoid this"));
}

void probing_after_exec(struct targets *targets, struct target *target)
{
    array_for_each (probed, target->probed) {
        probing_unmap(targets, target, probed);
        probed->bias = NO_BIAS;
        if (target->anchor != target->pid)
            detach_now(probed);
    }
}

void probing_remove(struct targets *targets, struct target *target, bool only_allocators)
{
    for (ptrdiff_t i = arrlen(target->probed) - 1; i >= 0; i--) {
        struct probed_module *probed = &target->probed[i];

        if (only_allocators && !probed->plan->allocator)
            continue;
        probing_unmap(targets, target, probed);
        attachment_free(probed->attachment);
        arrdel(target->probed, i);
    }
}
