/* The records about a process's address space. Part of record.h. */
#pragma once

#include <stdint.h>

enum region {
    REGION_OTHER = 0,
    REGION_JAVA_HEAP = 1,
    REGION_NATIVE_HEAP = 2,
    REGION_THREAD_STACKS = 3,
    REGION_ART_METADATA = 4,
    REGION_JIT_CACHE = 5,
    REGION_CODE = 6,
    REGION_BITMAPS = 7,
    REGION_ASHMEM = 8,
    REGION_GRAPHICS = 9,
    REGION_WEBVIEW = 10,
    REGION_COUNT,
};

/* In a picture: each region's letter, small where the memory is only reserved. */
#define REGION_LETTERS "OJNTMXCBAGW"
#define PICTURE_FREE '.'
#define PICTURE_SPECKLED ':' /* mostly free, but not in one piece */
#define PICTURE_SQUEEZED '~' /* a gap too large to draw to scale */
#define PICTURE_CELLS 512

/* More address space than this is hardly ever used up. */
#define VAST_SPACE (256ULL << 30)
/* A file that is mapped this often is worth a remark. */
#define MANY_COPIES 3

enum risk {
    RISK_OK = 0,
    RISK_WARNING = 1,
    RISK_CRITICAL = 2,
    RISK_COUNT,
};

enum risk_reason {
    RISK_REASON_NONE = 0,
    RISK_REASON_USE = 1,
    RISK_REASON_GAP = 2,
    RISK_REASON_MAPPINGS = 3,
    RISK_REASON_REFUSAL = 4,
    RISK_REASON_GROWTH = 5,
    RISK_REASON_COUNT,
};

enum cause {
    CAUSE_NONE = 0,
    CAUSE_THREAD_LEAK = 1,
    CAUSE_FRAGMENTATION = 2,
    CAUSE_HEAP_LEAK = 3,
    CAUSE_MAPPING_LEAK = 4,
    CAUSE_RESERVATION = 5,
    CAUSE_MAPPING_COUNT = 6,
    CAUSE_CODE_RELOADED = 7,
    CAUSE_BITMAP_LEAK = 8,
    CAUSE_GRAPHICS_LEAK = 9,
    CAUSE_COUNT,
};

enum refusal_reason {
    REFUSAL_OTHER = 0,
    REFUSAL_NO_GAP = 1,
    REFUSAL_RLIMIT = 2,
    REFUSAL_MAPPING_COUNT = 3,
    REFUSAL_REASON_COUNT,
};

/* Mappings that no stack is to blame for. */
enum row {
    ROW_NONE = 0,
    ROW_ALLOCATOR = 1,
    ROW_BEFORE_RECORDING = 2,
    ROW_INHERITED = 3,
    ROW_EXEC = 4,
    ROW_UNSEEN = 5,
    ROW_COUNT,
};

static inline bool row_was_there(enum row row)
{
    return row == ROW_BEFORE_RECORDING || row == ROW_INHERITED || row == ROW_EXEC;
}

enum space_flag {
    SPACE_ASSUMES_LIMITS =
        1 << 0,                /* from a file: vm.max_map_count, and perhaps RLIMIT_AS, unknown */
    SPACE_HAS_STACKS = 1 << 1, /* BPF saw its mappings being made, and refused */
    /* The map lacks some mappings: what is used is a lower bound, and the gaps are upper bounds. */
    SPACE_IS_LOWER_BOUND = 1 << 2,
    /* Only sizes are known: no gaps, no protections, and the limit is assumed. */
    SPACE_HAS_NO_ADDRESSES = 1 << 3,
};

/* A field named `..._plus_1` is 0 for what was not measured. */

/* Replaces the process's last one, and the region, part, gaps and thread group records after it. */
struct space_record {
    uint64_t process, flags, top, limit, used, largest_free, mappings, max_mappings, threads,
        resident_plus_1, risk, reason, ms_left_plus_1, cause;
}; /* the picture */

struct region_record {
    uint64_t process, region, bytes, inaccessible, resident_plus_1;
};

struct part_record {
    uint64_t process, region, bytes, mappings, copies, resident_plus_1;
}; /* the file, space or use */

struct gaps_record {
    uint64_t process, at_least, count, bytes;
};

struct thread_group_record {
    uint64_t process, count;
}; /* their name, with # for each number */

/* For a subject other than the address space: how much of its limit is used, who has most,
 * and how much it has grown in how long. */
struct risk_record {
    uint64_t process, time, risk, reason, ms_left_plus_1, subject, amount, limit, stack, growth,
        window_ms;
};

/* `count` refusals of one size from one stack. The other figures are those at the first. */
struct refusal_record {
    uint64_t process, time, stack, thread, size, count, largest_free, free, reason, is_estimate;
};
