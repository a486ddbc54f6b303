/* Keeps the owners of a process's mappings in step with its events and with /proc.
 *
 * Events are exact when they come from the ends of system calls. Those from the kernel's search for
 * a gap are only hints: the mapping may yet fail, and no unmapping is seen. They take effect when
 * the next snapshot confirms them. */
#pragma once

#include "ledger/ranges.h"
#include "space/snapshot.h"

/* With only `ranges.accounts`, `exact` and `first_row` set it is empty. */
struct mappings {
    struct ranges ranges;
    bool exact;
    enum row first_row; /* for what the first snapshot finds */
    bool has_snapshot;
    uint64_t heap_end;
    /* Since the last snapshot began. One with no account is an unmapping. */
    struct range *changes;
    /* A thread can map an address before another's unmapping of it has been reported. Each of
     * these stands for one such late report, which must spare the address's latest mapping. */
    struct overtaking {
        struct range range; /* has no account once its own thread has unmapped it again */
        uint32_t tid;
    } *overtakings;
};

void mappings_clear(struct mappings *mappings);
/* Gives back the memory that it can do without until the next change. */
void mappings_pack(struct mappings *mappings);

/* `replaces` says that the caller chose the address, as with MAP_FIXED. */
void mappings_map(struct mappings *mappings, struct range range, uint32_t tid, bool replaces);
void mappings_unmap(struct mappings *mappings, uint64_t start, uint64_t end, uint32_t tid,
                    uint64_t time_ns);
void mappings_set_heap_end(struct mappings *mappings, uint64_t end, uint64_t time_ns);
/* The latest mapping at an address, even a hint that has not taken effect; or NULL. */
const struct range *mappings_find(struct mappings *mappings, uint64_t address);
/* libc reuses the stacks of threads that have ended, so the new thread's creator takes it over. */
void mappings_recharge_stack(struct mappings *mappings, uint64_t sp, uint32_t account,
                             uint64_t time_ns);

/* The snapshot was read from `began_ns` on, while events went on. */
void mappings_reconcile(struct mappings *mappings, const struct snapshot *snapshot,
                        uint64_t began_ns);

/* The mapped addresses, with their uses from the snapshot where it knows them, for the caller to
 * arrfree. */
struct span *mappings_spans(const struct range *ranges, const struct snapshot *snapshot,
                            uint64_t snapshot_ns);
