#include "capture/shared.h"

#include <errno.h>

#include "base/log.h"
#include "capture/attachment.h"
#include "capture/kernel.h"

void capture_init(struct capture *capture, const struct thresholds *thresholds)
{
    *capture = (struct capture){.modules = module_registry_new(), .space.thresholds = *thresholds};
    sem_init(&capture->caught_up, 0, 0);
    mailbox_init(&capture->to_drain);
    mailbox_init(&capture->to_supervisor);
}

int capture_load(struct capture *capture, uint64_t ring_size, bool probes_heap)
{
    const char *no_bpf =
        kernel_privilege_problem() ? "without root there is no BPF" : kernel_bpf_problem();
    const char *no_uprobes = kernel_uprobe_problem(),
               *verb = capture->watch ? "watched" : "recorded";

    if (no_bpf) {
        log_warning("only %s is %s, with no stacks or refusals: %s",
                    capture->watch ? "what /proc shows" : "the address space", verb, no_bpf);
        return 0;
    }
    if (no_uprobes)
        log_warning("ART %s not %s: %s", probes_heap ? "and the native heap are" : "is", verb,
                    no_uprobes);
    capture->probes_heap = probes_heap && !no_uprobes;
    capture->probes_runtime = !no_uprobes;
    capture->space.source = (probes_heap || capture->takes_samples) && !capture->watch
                                ? MAPPINGS_FROM_SYSCALLS
                                : MAPPINGS_FROM_SEARCHES;
    capture->programs = programs_new(&(struct program_choice){
        ring_size, capture->probes_heap, capture->probes_runtime, capture->space.source,
        capture->watch ? &capture->watch->selection : NULL, capture->takes_samples});
    if (capture->programs)
        return 0;
    capture->probes_heap = capture->probes_runtime = false;
    capture->space.source = MAPPINGS_FROM_PROC;
    return -ENOTSUP;
}

void capture_destroy(struct capture *capture)
{
    programs_free(capture->programs);
    attachments_wait();
    mailbox_destroy(&capture->to_drain, notice_free);
    mailbox_destroy(&capture->to_supervisor, notice_free);
    module_registry_free(capture->modules);
}
