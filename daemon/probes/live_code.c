#include "probes/live_code.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/containers.h"
#include "proc/proc.h"

/* A hook's jump starts at the entry. What follows its first bytes may be another function. */
#define BYTES_PAST_SITE 4
#define LONGEST_COMPARISON 512

static const uint8_t x86_breakpoint[] = {0xcc};
static const uint8_t arm64_breakpoint[] = {0xa0, 0x00, 0x20, 0xd4};

struct live_code live_code_check(const struct probe_plan *plan, pid_t tid, uint64_t bias)
{
    bool is_arm64 = plan->module->arch == ARCH_ARM64;
    const uint8_t *breakpoint = is_arm64 ? arm64_breakpoint : x86_breakpoint;
    size_t unit = is_arm64 ? sizeof(arm64_breakpoint) : sizeof(x86_breakpoint);
    int memory = proc_open(tid, "mem", O_RDONLY);
    struct live_code result = {.readable = memory >= 0, .has_all_breakpoints = true};

    array_for_each (call, plan->calls) {
        uint8_t in_file[LONGEST_COMPARISON], in_memory[LONGEST_COMPARISON];
        /* A runtime function may be hooked, since its probes are clear of that. */
        uint64_t start = call->runtime ? call->site.address : call->entry;
        size_t site = call->site.address - start;
        size_t size = module_read_code(plan->module, start, in_file,
                                       MIN(site + BYTES_PAST_SITE, sizeof(in_file)));

        if (size < site + unit ||
            pread(memory, in_memory, size, (off_t)(start + bias)) != (ssize_t)size) {
            result = (struct live_code){0};
            break;
        }
        result.has_all_breakpoints &= !memcmp(in_memory + site, breakpoint, unit);
        for (size_t at = 0; at + unit <= size; at += unit) {
            if (memcmp(in_memory + at, in_file + at, unit) != 0 &&
                memcmp(in_memory + at, breakpoint, unit) != 0)
                result.patched = call;
        }
    }
    if (memory >= 0)
        close(memory);
    return result;
}
