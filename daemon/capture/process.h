/* All that the drain knows of one program running in one process. An exec begins a new one. */
#pragma once

#include "art/runtime.h"
#include "capture/copied_libraries.h"
#include "ledger/address_space.h"
#include "ledger/heap.h"
#include "ledger/samples.h"
#include "probes/plan.h"
#include "symbols/files.h"
#include "unwind/java_code.h"
#include "unwind/unwinder.h"

struct thread {
    struct heap_thread heap;
    struct stack_hint hint;
    struct last_sample last_sample;
    uint32_t lost_before;
    uint8_t *memory; /* what was peeked at for its next call */
};

struct live_plan {
    const struct probe_plan *plan;
    bool probed;
    bool used;
};

struct process {
    struct journal *journal;
    struct unwinder *unwinder; /* of the journal's stacks */
    struct watched *watched;   /* NULL in a recording */
    struct module_set modules;
    struct process_record record;
    char *name;
    struct root root;
    struct code_map code;
    struct module_registry *registry; /* that of its modules; NULL until it has one */
    const struct abi *abi;            /* likewise */
    struct copied_libraries copied_libraries;
    struct live_plan *plans;
    struct address_space *space;
    bool wants_sample;
    struct runtime *runtime; /* NULL without ART or a bitmap library */
    struct java_code java;
    struct java_source java_source;
    bool has_new_java_code; /* since the last flush */
    struct heap *heap;      /* NULL until an allocator is probed */
    struct tracing_record tracing;
    bool has_sampler;
    struct samples *samples; /* instead of `heap`, once the sampler has been heard */
    struct known_thread {
        pid_t key;
        uint32_t name;
        struct thread *state; /* NULL until its first event */
    } *threads;
};

struct process *process_new(struct journal *journal, struct unwinder *unwinder, pid_t pid,
                            pid_t parent, uint64_t flags, uint64_t time_ns);
/* Writes its last totals and how it ended. */
void process_end(struct process *process, enum process_ending ending, uint64_t status,
                 uint64_t time_ns);
void process_free(struct process *process);
void process_flush(struct process *process, uint64_t time_ns, bool is_last);
/* Takes the snapshot over, unless it is of the program before this one. */
void process_take_sample(struct process *process, struct space_sample *sample, uint64_t time_ns);

void process_write_record(struct process *process);
void process_rename(struct process *process, const char *name);
/* Returns whether this is news. */
bool process_map_code(struct process *process, uint64_t start, uint64_t end, uint64_t offset,
                      const struct module *module);
void process_add_plan(struct process *process, const struct probe_plan *plan, bool probed);
bool process_is_in_allocator(struct process *process, const struct backtrace *backtrace);
void process_open_runtime(struct process *process, struct module_registry *modules,
                          const struct probe_plan *plan, uint64_t bias);
/* Returns whether there is new Java code, or a copied library has been identified. */
bool process_refresh_java(struct process *process);
void process_open_heap(struct process *process, enum arch arch, uint64_t time_ns);
/* Its figures stay as they are, and calls count no more. */
void process_close_heap(struct process *process, uint64_t time_ns);
/* Gives back the memory that only a next event would need. */
void process_drop_caches(struct process *process);
/* The probed function whose probe is at `pc`, or NULL. */
const struct probed_call *process_find_call(struct process *process, uint64_t pc,
                                            const struct probe_plan **plan);

struct thread *process_thread(struct process *process, pid_t tid);
uint32_t process_thread_name(struct process *process, pid_t tid);
void process_name_thread(struct process *process, pid_t tid, uint32_t name);
void process_end_thread(struct process *process, pid_t tid);
