/* What the supervisor knows of one process. The inside of targets.h. */
#pragma once

#include "art/throttle.h"
#include "capture/sampling.h"
#include "capture/shared.h"

struct probed_module {
    const struct probe_plan *plan;
    struct attachment *attachment;   /* NULL while its vfork parent's probes serve it */
    struct breakpoints *breakpoints; /* instead, for 32-bit ARM */
    bool wants_slots;
    uint64_t bias;
    bool mapped; /* by the present program: probes outlive an exec */
};

struct mapping_key {
    uint64_t start, offset, inode;
};

struct target {
    pid_t pid;
    pid_t anchor;   /* the thread that the probes hang on */
    bool is_deep;   /* its code is looked at, and BPF reports its mappings */
    bool is_chosen; /* by the user, and not just along with all others */
    bool is_in_bpf;
    bool is_translated;
    bool probes_heap;
    bool held;
    bool from_start;
    bool shares_memory;
    bool has_note;
    bool is_ending;
    bool has_runtime;
    bool has_sampler;
    uint64_t traced_until_ns; /* 0 unless a watch traces its malloc unasked */
    struct sampling sampling;
    char *name;
    struct probed_module *probed;
    struct module_set modules;
    struct {
        struct mapping_key key;
        const struct module *value;
    } *seen;
};

struct targets {
    struct capture *capture;
    bool return_probes;
    bool has_large_ring;
    bool has_tested_breakpoints;
    unsigned breakpoint_slots;
    struct {
        pid_t key;
        struct target *value;
    } *by_pid;
    struct {
        char *key;
        bool value;
    } *warnings;
};

void target_post(struct targets *targets, const struct target *target, struct notice *notice,
                 const char *text);
/* Takes `text` over. It goes into the trace, and the first time also to the user. */
void target_note(struct targets *targets, struct target *target, bool spoils_totals, char *text);
void target_explain_if_unprobed(struct targets *targets, struct target *target);

void target_update_name(struct targets *targets, struct target *target);
void target_post_thread_names(struct targets *targets, const struct target *target);
/* Without `deepens`, a shallow target stays so unless it has ART or the sampler. */
int target_scan(struct targets *targets, struct target *target, bool deepens);
