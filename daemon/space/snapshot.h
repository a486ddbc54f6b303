/* A process's address space at one moment, from /proc or from a saved file. */
#pragma once

#include "proc/maps.h"
#include "proc/proc.h"
#include "trace/record.h"

#define DEFAULT_MAX_MAP_COUNT 65530
#define UNLIMITED UINT64_MAX

/* A stretch of addresses that is all of one use. */
struct span {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t resident;
    const char *label; /* belongs to the snapshot */
    enum region region;
    uint8_t protection;
    bool is_nameless;
    uint32_t merged_count; /* Further mappings that a row of showmap sums up. */
};

/* Where the kernel looks for room for a new mapping. */
struct limits {
    uint64_t top;
    uint64_t rlimit;
    uint64_t lowest;
    /* It searches downwards from one address, and failing that upwards from another. */
    uint64_t down_from;
    uint64_t up_from;
    uint64_t stack_start; /* it keeps a guard free below this */
    uint64_t max_mappings;
};

struct thread_info {
    char name[THREAD_NAME_SIZE];
    uint64_t sp; /* 0 if unknown */
};

struct snapshot {
    pid_t pid; /* 0 if unknown */
    char *name;
    struct maps maps;
    struct thread_info *threads;
    uint64_t thread_count; /* 0 if unknown */
    uint64_t resident_plus_1;
    bool is_arm;
    unsigned personality;
    uint64_t stack_rlimit;
    bool has_no_addresses; /* Only the sizes of the spans are known. */

    /* Worked out by snapshot_finish(), from the above and from what is set in `limits`. A
     * `bits` of 64 is kept, for a map whose file states its ABI. */
    unsigned bits;
    struct limits limits;
    struct span *spans;
};

/* An empty one, with a kernel's default limits. */
struct snapshot *snapshot_new(void);
void snapshot_finish(struct snapshot *snapshot);
/* Sets `resident_plus_1` from the spans. */
void snapshot_sum_resident(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);
/* Leaves the limits and the counts, which take little memory. */
void snapshot_drop_mappings(struct snapshot *snapshot);

enum snapshot_depth {
    SNAPSHOT_QUICK,
    SNAPSHOT_THOROUGH, /* also what is resident, and where each thread's stack is */
};

/* Reads through the live thread `tid`. Returns NULL and sets errno, with no message: EAGAIN in
 * the middle of an exec, which a thorough look first tries to wait out. */
struct snapshot *snapshot_take(pid_t pid, pid_t tid, enum snapshot_depth depth);

/* The most address space that the process may have. */
static inline uint64_t limits_total(const struct limits *limits)
{
    return limits->rlimit < limits->top ? limits->rlimit : limits->top;
}

/* A soft limit in the text of /proc/PID/limits; `otherwise` if the text has no such line. */
uint64_t parse_soft_limit(const char *text, const char *name, uint64_t otherwise);
