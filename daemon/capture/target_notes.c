/* Tells the user what is probed in a target, and why something is not. */
#include <sys/stat.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/text.h"
#include "capture/probing.h"
#include "capture/targets.h"
#include "proc/proc.h"

#define MOST_WARNINGS_REMEMBERED 1024

/* Takes `text` over. */
static char *with_plan(char *text, const struct probe_plan *plan)
{
    const char *library = text_base_name(plan->module->path);
    char *longer = plan->allocator
                       ? must_format("%s, %s in %s (%s%s and %td more)", text, plan->allocator,
                                     library, plan->calls[0].prefix,
                                     plan->calls[0].function->symbol, arrlen(plan->calls) - 1)
                       : must_format("%s, %s", text, library);

    free(text);
    return longer;
}

char *targets_describe_probes(const struct targets *targets)
{
    char *text = must_strdup("the address space");
    struct module_set told = {0};

    map_for_each (entry, targets->by_pid) {
        map_for_each (module, entry->value->modules.held) {
            struct probe_plan **plans = probing_plans(targets, module->key);

            if (!plans || hmgeti(told.held, module->key) >= 0 ||
                !(probing_wants(targets, entry->value, plans[0]) ||
                  probing_wants(targets, entry->value, arrlast(plans))))
                continue;
            module_set_keep(&told, module_hold(module->key));
            text = with_plan(text, plans[0]);
        }
    }
    module_set_clear(&told);
    return text;
}

void target_note(struct targets *targets, struct target *target, bool spoils_totals, char *text)
{
    target_post(targets, target,
                &(struct notice){.type = NOTICE_NOTE, .spoils_totals = spoils_totals}, text);
    if (shlen(targets->warnings) == MOST_WARNINGS_REMEMBERED) {
        shfree(targets->warnings);
        sh_new_arena(targets->warnings);
    }
    if (!shget(targets->warnings, text))
        log_warning("%s (pid %d): %s", target->name, target->pid, text);
    shput(targets->warnings, text, true);
    target->has_note = true;
    free(text);
}

void targets_mark_incomplete(struct targets *targets, pid_t pid, char *reason)
{
    target_note(targets, hmget(targets->by_pid, pid), true, reason);
}

static const char *why_unsampled(const struct target *target)
{
    char *program = must_format("/proc/%d/exe", target->anchor);
    bool has_library = false;
    struct stat status;
    bool is_privileged = !stat(program, &status) && status.st_mode & (S_ISUID | S_ISGID);

    free(program);
    map_for_each (module, target->seen)
        has_library |= module->value && module->value->is_library && *module->value->path != '[';
    return !has_library    ? "it is linked statically; record without --sample can trace it"
           : is_privileged ? "it is setuid or setgid, so its loader ignores LD_PRELOAD; record "
                             "without --sample can trace it"
           : target->from_start ? "its LD_PRELOAD was changed, or the library is out of its reach"
                                : "it was started without; see memtraced sampler --help";
}

void target_explain_if_unprobed(struct targets *targets, struct target *target)
{
    const struct capture *capture = targets->capture;
    bool is_arm = false;

    if (capture->takes_samples && capture->programs && !capture->watch && !target->has_sampler &&
        !target->shares_memory && proc_live_thread(target->pid))
        target_note(targets, target, false,
                    must_format("the sampler is not loaded, so the native heap is not measured: %s",
                                why_unsampled(target)));
    map_for_each (mapping, target->seen)
        is_arm |= mapping->value && mapping->value->arch == ARCH_ARM;
    if (probing_has_allocator(target) || !target->probes_heap || (target->has_note && !is_arm) ||
        !proc_live_thread(target->pid))
        return;
    target_note(
        targets, target, false,
        must_strdup(
            is_arm ? "32-bit ARM code cannot be probed, so the native heap is not measured: start "
                     "it with the sampler, by record --sample or memtraced-adb record --sample"
                   : "no malloc was found, so the native heap is not measured; a static "
                     "program needs its symbols or its debug file"));
}
