/* One process's address space over time: who holds it, how near its end is, and when it comes. */
#pragma once

#include "ledger/mappings.h"
#include "space/risk.h"

struct address_space;

/* How much is seen of mappings being made. */
enum mapping_source {
    MAPPINGS_FROM_PROC,     /* nothing: there is no BPF */
    MAPPINGS_FROM_SEARCHES, /* the vm_unmapped_area tracepoint */
    MAPPINGS_FROM_SYSCALLS, /* the end of every system call */
};

struct space_options {
    enum mapping_source source;
    struct thresholds thresholds;
};

struct space_sample {
    struct snapshot *snapshot;
    uint64_t began_ns;
    uint64_t awake_ns; /* see forecast_add() */
};

struct mapping_call {
    struct range range; /* without its account; for a refusal, from 0 to the size */
    uint32_t stack;
    uint32_t thread;
    uint32_t tid;
    /* For a mapping that libc makes for a new thread, an address in that thread's stack; else 0. */
    uint64_t thread_sp;
    bool by_allocator;
    bool replaces;
    bool is_optional; /* callers expect this kind to be refused, as with huge pages */
};

struct address_space *address_space_new(struct journal *journal, uint32_t process,
                                        const struct space_options *options, enum row first_row);
void address_space_free(struct address_space *space);

/* From now on mappings are seen being made. What is there already stays unexplained. */
void address_space_deepen(struct address_space *space, enum mapping_source source);
/* Takes the snapshot over. */
void address_space_sample(struct address_space *space, struct space_sample sample,
                          uint64_t time_ns);

void address_space_map(struct address_space *space, const struct mapping_call *call);
void address_space_refuse(struct address_space *space, const struct mapping_call *call);
void address_space_start_thread(struct address_space *space, const struct mapping_call *call);
void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end, uint32_t tid,
                         uint64_t time_ns);
void address_space_set_heap_end(struct address_space *space, uint64_t end, uint64_t time_ns);

bool address_space_is_shared(struct address_space *space, uint64_t address);
/* False if a mapping of this size would be refused, or one has just been. */
bool address_space_has_room(struct address_space *space, uint64_t size, uint64_t time_ns);

/* Writes to the journal if there is news and it is time to, which `is_last` always is. */
void address_space_flush(struct address_space *space, uint64_t time_ns, bool is_last);
/* Writes any news, then gives back all memory that the next snapshot can do without. */
void address_space_put_away(struct address_space *space, uint64_t time_ns);
/* A forecast or a level stands that only a later snapshot can settle, even if nothing changes. */
bool address_space_is_unsettled(const struct address_space *space);
size_t address_space_waiting_hints(const struct address_space *space);
