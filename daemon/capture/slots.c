#include "capture/slots.h"

#include <errno.h>

#include "base/containers.h"
#include "capture/breakpoints.h"
#include "capture/probing.h"
#include "capture/self_test.h"
#include "capture/sites.h"
#include "proc/proc.h"

/* In the order in which they get slots. */
static const struct {
    enum measure measure;
    const char *what;
} wishes[] = {
    {MEASURE_OOM, "OutOfMemoryErrors"},
    {MEASURE_BITMAP_RELEASE, "bitmaps"},
    {MEASURE_NATIVE_BITMAPS, "bitmaps"},
    {MEASURE_GLOBAL_COUNT, "JNI global references"},
    {MEASURE_WEAK_COUNT, "JNI weak global references"},
};

static struct probed_module *wisher_for(struct target *target, enum measure measure)
{
    array_for_each (probed, target->probed) {
        if (probed->wants_slots && probed->plan->measures == measure)
            return probed;
    }
    return NULL;
}

static unsigned slots_used(const struct target *target)
{
    size_t count = 0;

    array_for_each (probed, target->probed)
        count += probed->breakpoints ? arrlenu(probed->plan->calls) : 0;
    return (unsigned)count;
}

static void give_up(struct targets *targets, struct target *target, struct probed_module *probed,
                    const char *what, const char *why)
{
    if (probed->breakpoints)
        target_post(targets, target,
                    &(struct notice){.type = NOTICE_UNMEASURED, .plan = probed->plan}, NULL);
    probing_unmap(targets, target, probed);
    if (proc_live_thread(target->pid))
        target_note(targets, target, false, must_format("%s are not measured: %s", what, why));
}

static int arm(struct targets *targets, struct target *target, struct probed_module *probed)
{
    struct programs *programs = targets->capture->programs;
    struct breakpoint_request request = {
        .program_fd = programs_breakpoint_fd(programs),
        .plan = probed->plan,
        .bias = probed->bias,
        .pid = target->pid,
        .slots = targets->breakpoint_slots,
        .slots_used = slots_used(target),
        .is_held = target->held,
    };

    probed->mapped = true;
    if (sites_set(programs, probed->plan, target->pid, probed->bias, true) ||
        !(probed->breakpoints = breakpoints_new(&request)))
        return -errno;
    probing_announce(targets, target, probed);
    return 0;
}

static unsigned count_slots(struct targets *targets)
{
    if (!targets->has_tested_breakpoints)
        targets->breakpoint_slots = self_test_breakpoints(targets->capture->programs);
    targets->has_tested_breakpoints = true;
    return targets->breakpoint_slots;
}

void slots_share_out(struct targets *targets, struct target *target)
{
    size_t wanted = 0;

    /* First those that do not fit, since they may have had slots until now. */
    for (size_t i = 0; i < COUNT_OF(wishes) && target->is_chosen; i++) {
        struct probed_module *probed = wisher_for(target, wishes[i].measure);

        if (probed && wanted + arrlenu(probed->plan->calls) <= count_slots(targets))
            wanted += arrlenu(probed->plan->calls);
        else if (probed)
            give_up(targets, target, probed, wishes[i].what,
                    count_slots(targets)
                        ? "32-bit ARM needs hardware breakpoints for that, and none is left"
                        : "32-bit ARM needs hardware breakpoints for that, and they fail the "
                          "self-test; see memtraced doctor");
    }
    for (size_t i = 0; i < COUNT_OF(wishes) && target->is_chosen; i++) {
        struct probed_module *probed = wisher_for(target, wishes[i].measure);
        int error = probed && !probed->breakpoints ? arm(targets, target, probed) : 0;

        if (error)
            give_up(targets, target, probed, wishes[i].what,
                    error == -EBUSY
                        ? "a debugger or another tracer is using its hardware breakpoints"
                        : strerror(-error));
    }
}
