/* The loaded BPF programs and their maps. */
#pragma once

#include <sys/types.h>

#include "capture/selection.h"
#include "event.h"
#include "ledger/address_space.h"
#include "probes/plan.h"

struct bpf_program;
struct programs;

struct program_choice {
    uint64_t ring_size; /* a power of two */
    bool probes_heap;
    bool probes_runtime;
    enum mapping_source source;
    const struct selection *watched; /* NULL in a recording */
    bool takes_samples;
};

/* Returns NULL after a message. */
struct programs *programs_new(const struct program_choice *choice);
void programs_free(struct programs *programs);

/* A sixty-fourth of the machine's memory, from 8 to 128 MiB. */
uint64_t default_ring_size(void);

bool programs_use_links(const struct programs *programs);
struct bpf_program *programs_probe(const struct programs *programs, enum probe_program program);
struct bpf_program *programs_anchor(const struct programs *programs);
int programs_breakpoint_fd(const struct programs *programs);
int programs_sites_fd(const struct programs *programs);
int programs_ring_fd(const struct programs *programs);
/* Returns a descriptor, or a negative errno after a message. */
int programs_make_ring(uint64_t size);
/* Takes the descriptor over. When it returns 0, no event is still being written to the old ring. */
int programs_use_ring(struct programs *programs, int fd, uint64_t size);
uint64_t programs_lost_events(const struct programs *programs);
/* One for each CPU number, in memory that is shared with BPF. */
struct cpu_hotplug *programs_get_cpus(const struct programs *programs);

/* Tracepoints heed only these processes. Without `reports` they only note how it ends. */
int programs_add_target(struct programs *programs, pid_t pid, bool reports);
/* From inside a container, BPF cannot tell the pid of a process in a further namespace. */
bool programs_can_see(const struct programs *programs, pid_t tid);
/* All zeroes for any other process. */
struct target_state programs_target(const struct programs *programs, pid_t pid);
void programs_remove_target(struct programs *programs, pid_t pid);

/* For a watch: whether system calls are hooked, for the samples among them. */
int programs_hook_samples(struct programs *programs, bool is_on);
/* From now on a release also reports the words below its pointer. */
void programs_read_chunk_headers(struct programs *programs);

/* Says where the stack that this event copied ends, or with 0 that BPF must look again. */
void programs_set_stack_top(struct programs *programs, uint32_t tid, uint64_t sp, uint64_t top);
