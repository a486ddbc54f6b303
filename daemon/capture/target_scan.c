/* Reads a target's name, threads and code from /proc, and has the new code probed. */
#include <sys/mman.h>

#include "base/containers.h"
#include "capture/probing.h"
#include "capture/sample_events.h"
#include "capture/slots.h"
#include "capture/targets.h"
#include "capture/translation.h"
#include "probes/runtime_plan.h"
#include "proc/proc.h"
#include "symbols/load_bias.h"

void target_update_name(struct targets *targets, struct target *target)
{
    char *name = proc_name(target->anchor, target->name);

    if (*name && strcmp(name, target->name) != 0 && !target->shares_memory)
        target_post(targets, target, &(struct notice){.type = NOTICE_NAMED}, name);
    free(target->name);
    target->name = name;
}

static struct mapping_key key_of(const struct map_entry *mapping)
{
    return (struct mapping_key){mapping->start, mapping->offset, mapping->inode};
}

void target_post_thread_names(struct targets *targets, const struct target *target)
{
    pid_t *threads = proc_threads(target->pid);
    char name[THREAD_NAME_SIZE];

    array_for_each (tid, threads) {
        proc_thread_name(*tid, name);
        target_post(targets, target, &(struct notice){.type = NOTICE_THREAD_NAMED, .tid = *tid},
                    name);
    }
    arrfree(threads);
}

static void enter_in_bpf(struct targets *targets, struct target *target)
{
    struct programs *programs = targets->capture->programs;

    target->is_in_bpf = true;
    if (programs && programs_add_target(programs, target->pid, target->is_deep))
        target_note(targets, target, true, must_strdup("too many processes are being traced"));
}

/* Returns what is new, as an array for the caller to arrfree. */
static struct notice *post_code(struct targets *targets, struct target *target,
                                const struct maps *maps)
{
    struct root root = root_open(target->anchor);
    struct notice *found = NULL;

    array_for_each (mapping, maps->entries) {
        struct mapping_key key = key_of(mapping);

        if (!(mapping->protection & PROT_EXEC) || hmgeti(target->seen, key) >= 0)
            continue;
        struct notice notice = {.type = NOTICE_MAPPED, .mapping = *mapping, .opened = true};
        notice.module = module_set_keep(
            &target->modules,
            module_registry_find(targets->capture->modules, target->anchor, root.folder, mapping));
        hmput(target->seen, key, notice.module);
        if (notice.module && !narrow_to_code_segment(notice.module, maps, &notice.mapping))
            continue;
        target_post(targets, target, &notice, mapping->name);
        arrput(found, notice);
    }
    /* The drain may come to a library only after the process and its namespace have gone. */
    if (root.folder >= 0 && !target->shares_memory)
        target_post(targets, target, &(struct notice){.type = NOTICE_ROOT, .root = root}, NULL);
    else
        root_close(&root);
    return found;
}

static void listen_to_sampler(struct targets *targets, struct target *target,
                              const struct notice *mapped)
{
    struct capture *capture = targets->capture;
    const struct map_entry *code = &mapped->mapping;
    struct notice notice = {.type = NOTICE_SAMPLER, .module = mapped->module};

    if (!capture->takes_samples || !notice.module || !is_sampler_library(notice.module->path) ||
        target->has_sampler ||
        !module_load_bias(notice.module, code->start, code->end - code->start, code->offset,
                          &notice.bias))
        return;
    target->has_sampler = true;
    if (capture->watch && programs_hook_samples(capture->programs, true))
        target_note(targets, target, false,
                    must_strdup("system calls cannot be hooked, so its samples are not heard"));
    else if (!target->shares_memory)
        target_post(targets, target, &notice, NULL);
}

static bool has_library_of_note(const struct maps *maps)
{
    array_for_each (mapping, maps->entries) {
        if (mapping->protection & PROT_EXEC &&
            (is_runtime_library(mapping->name) || is_sampler_library(mapping->name)))
            return true;
    }
    return false;
}

int target_scan(struct targets *targets, struct target *target, bool deepens)
{
    struct maps maps;
    int error = maps_read(target->anchor, &maps);

    target_update_name(targets, target);
    deepens = !target->is_deep && (deepens || has_library_of_note(&maps)) &&
              targets->capture->programs &&
              programs_can_see(targets->capture->programs, target->anchor);
    if (deepens) {
        target->is_deep = true;
        target_post(targets, target, &(struct notice){.type = NOTICE_DEEPEN}, NULL);
        target_post_thread_names(targets, target);
        /* Again, since the drain has ignored whatever was mapped until now. */
        maps_free(&maps);
        error = maps_read(target->anchor, &maps);
    }
    struct notice *found = target->is_deep ? post_code(targets, target, &maps) : NULL;

    /* Only now, so that the first event finds all the code on its stack known. */
    if (deepens || !target->is_in_bpf)
        enter_in_bpf(targets, target);
    array_for_each (notice, found) {
        probing_use_plans(targets, target, notice->module, &notice->mapping);
        listen_to_sampler(targets, target, notice);
    }
    slots_share_out(targets, target);
    if (target->is_deep && !target->is_translated &&
        (target->is_translated = runs_translated_arm(&maps)))
        target_note(targets, target, false, must_strdup(TRANSLATED_ARM_EXPLANATION));
    arrfree(found);
    maps_free(&maps);
    return error;
}

bool targets_find_loader(struct targets *targets, pid_t pid, uint64_t pc, struct map_entry *code)
{
    struct target *target = hmget(targets->by_pid, pid);
    struct maps maps;

    maps_read(pid, &maps);
    const struct map_entry *mapping = target ? maps_find(&maps, pc) : NULL;
    *code = mapping ? (struct map_entry){.start = mapping->start, .end = mapping->end}
                    : (struct map_entry){0};
    struct mapping_key key = key_of(mapping ?: code);
    const struct module *module = mapping ? hmget(target->seen, key) : NULL;
    maps_free(&maps);
    /* musl's loader is its libc, and makes every system call for good. */
    return module && module->is_library && !probing_plans(targets, module);
}
