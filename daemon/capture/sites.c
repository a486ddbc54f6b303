#include "capture/sites.h"

#include <bpf/bpf.h>

#include "base/containers.h"
#include "capture/registers.h"

/* As `struct site` states it. */
static int32_t place_of(const struct probed_call *call, enum arch arch, char letter)
{
    const char *found = strchr(call->runtime->arguments, letter);
    size_t index = found ? (size_t)(found - call->runtime->arguments) : 0;

    if (call->site.arguments[index] == NO_REGISTER)
        return (int32_t)(call->site.frame_size + index * abi_of(arch)->word_size);
    return ~(int32_t)kernel_register_index(call->site.arguments[index]);
}

static struct site site_of(const struct probed_call *call, enum arch arch, bool with_stacks)
{
    const struct runtime_function *function = call->runtime;
    size_t count = strlen(function->arguments);
    bool arguments_are_near =
        arch != ARCH_I386 || !count ||
        call->site.frame_size + count * abi_of(arch)->word_size <= STACK_MINIMUM;

    if (call->is_exit)
        return (struct site){.is_brief = !(is_seen_only_at_exit(function) && with_stacks)};
    return (struct site){
        .is_brief = !(function->has_stack && with_stacks) && arguments_are_near,
        .peek = function->peek,
        .pointer = place_of(call, arch, 'p'),
        .count = place_of(call, arch, 'n'),
        .offset = call->peek_offset,
        .size = call->peek_size,
        .size_offset = function->size_offset,
    };
}

int sites_set(struct programs *programs, const struct probe_plan *plan, pid_t pid, uint64_t bias,
              bool with_stacks)
{
    int error = 0;

    array_for_each (call, plan->calls) {
        struct site_key key = {call->site.address + bias, (uint64_t)pid};
        struct site site = site_of(call, plan->module->arch, with_stacks);

        error = error ?: bpf_map_update_elem(programs_sites_fd(programs), &key, &site, BPF_ANY);
    }
    return error;
}

void sites_remove(struct programs *programs, const struct probe_plan *plan, pid_t pid,
                  uint64_t bias)
{
    array_for_each (call, plan->calls)
        bpf_map_delete_elem(programs_sites_fd(programs),
                            &(struct site_key){call->site.address + bias, (uint64_t)pid});
}
