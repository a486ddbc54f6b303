/* The records that a trace is made of. docs/trace-format.md is their specification.
 *
 * A stored number is never reused, and a record only ever gains fields at its end. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "trace/art_records.h"
#include "trace/space_records.h"
#include "trace/watch_records.h"

enum record_type {
    RECORD_SESSION = 1,
    RECORD_TICK = 2,
    RECORD_END = 3,
    RECORD_MODULE = 4,
    RECORD_FRAME = 5,
    RECORD_STACK = 6,
    RECORD_NAME = 7,
    RECORD_SYMBOL = 8,
    RECORD_THREAD = 9,
    RECORD_PROCESS = 10,
    RECORD_ALLOCATOR = 11,
    RECORD_NOTE = 12,
    RECORD_ACCOUNT = 13,
    RECORD_COUNTS = 14,
    RECORD_PEAK = 15,
    RECORD_PEAK_SHARE = 16,
    RECORD_FAILURE = 17,
    RECORD_HEAP_ERROR = 18,
    RECORD_SPACE = 19,
    RECORD_REGION = 20,
    RECORD_PART = 21,
    RECORD_GAPS = 22,
    RECORD_THREAD_GROUP = 23,
    RECORD_RISK = 24,
    RECORD_REFUSAL = 25,
    RECORD_RUNTIME = 26,
    RECORD_COLLECTION = 27,
    RECORD_BITMAP = 28,
    RECORD_DEX = 29,
    RECORD_OOM = 30,
    RECORD_GONE = 31,
    RECORD_VITALS = 32,
    RECORD_OUTLOOK = 33,
    RECORD_TRACING = 34,
    RECORD_TYPE_COUNT,
};

/* What an account counts. */
enum kind {
    KIND_NATIVE = 0,
    KIND_MMAP = 1,
    KIND_JNI_GLOBAL = 2,
    KIND_JNI_WEAK = 3,
    KIND_JAVA_LARGE = 4,
    KIND_BITMAP = 5,
    KIND_COUNT,
};

static inline bool kind_has_bytes(enum kind kind)
{
    return kind != KIND_JNI_GLOBAL && kind != KIND_JNI_WEAK;
}

enum process_flag {
    PROCESS_FROM_START = 1 << 0,         /* traced from its first instruction */
    PROCESS_FORKED = 1 << 1,             /* began with a copy of its parent's memory */
    PROCESS_HEAP_PROBED = 1 << 2,        /* without this the native heap was not measured */
    PROCESS_HAS_EARLIER_BLOCKS = 1 << 3, /* the sampler had kept those from before we came */
};

enum process_ending {
    ENDING_NONE = 0,
    ENDING_EXIT = 1,
    ENDING_SIGNAL = 2,
    ENDING_EXEC = 3,
    ENDING_UNKNOWN = 4,
    ENDING_COUNT,
};

enum failure_reason {
    FAILURE_OUT_OF_MEMORY = 0,
    FAILURE_OVERFLOW = 1,
    FAILURE_ALIGNMENT = 2,
    FAILURE_TOO_BIG = 3,
    FAILURE_REASON_COUNT,
};

enum heap_error_kind {
    HEAP_ERROR_DOUBLE_FREE = 0,
    HEAP_ERROR_INVALID_FREE = 1,
    HEAP_ERROR_MISMATCHED_FREE = 2,
    HEAP_ERROR_CORRUPTION = 3,
    HEAP_ERROR_KIND_COUNT,
};

enum heap_error_flag {
    HEAP_ERROR_HAS_BLOCK = 1 << 0,      /* block_size and allocated_stack are known */
    HEAP_ERROR_HAS_FIRST_FREE = 1 << 1, /* freed_stack is known */
};

/* Stack 0 is the one that was lost. Frame 0 stands for the frames that were cut off. */
#define STACK_UNKNOWN 0
#define FRAME_CUT 0

/* Times are nanoseconds since the session began. What each record's texts are follows it. */

struct session_record {
    uint64_t boot_time_ns, wall_time_ns, awake_time_ns;
}; /* kernel release, machine */

struct tick_record {
    uint64_t time, lost_events, lost_stacks;
};

struct module_record {
    uint64_t is_java;
}; /* its path, its build id in hexadecimal */

struct frame_record {
    uint64_t module, address;
};

struct stack_record {
    uint64_t frame, caller_distance; /* how many stacks back the caller's is; 0 for none */
};

struct symbol_record {
    uint64_t frame, function, file, line, inlined;
};

struct process_record {
    uint64_t id, pid, parent_pid, bits, flags, start_time, ending, end_time, status,
        sample_interval;
}; /* name */

struct allocator_record {
    uint64_t process, module;
}; /* the allocator's name */

struct note_record {
    uint64_t process, spoils_totals;
}; /* the message */

struct account_record {
    uint64_t process, kind, stack, thread, row;
};

/* What was added to an account's running totals since its last record. */
struct counts_record {
    uint64_t account, allocs, allocated_bytes, frees, freed_bytes, stack_peak_bytes;
};

struct peak_record {
    uint64_t process, kind, bytes, time;
};

struct peak_share_record {
    uint64_t account, bytes, count;
};

struct failure_record {
    uint64_t account, reason, count, largest_size;
};

struct heap_error_record {
    uint64_t process, kind, time, tid, thread, address, stack, flags, block_size, allocated_stack,
        freed_stack;
}; /* what is wrong, in words */

#define RECORD_FIELDS 16
#define RECORD_TEXTS 2
#define RECORD_TEXT_MAX (64 * 1024)

struct record {
    enum record_type type;
    /* Never NULL once decoded. */
    const char *text[RECORD_TEXTS];
    union {
        uint64_t fields[RECORD_FIELDS];
        struct session_record session;
        struct tick_record tick;
        struct frame_record frame;
        struct stack_record stack;
        struct symbol_record symbol;
        struct process_record process;
        struct allocator_record allocator;
        struct note_record note;
        struct account_record account;
        struct counts_record counts;
        struct peak_record peak;
        struct peak_share_record peak_share;
        struct failure_record failure;
        struct heap_error_record heap_error;
        struct space_record space;
        struct region_record region;
        struct part_record part;
        struct gaps_record gaps;
        struct thread_group_record thread_group;
        struct risk_record risk;
        struct refusal_record refusal;
        struct module_record module;
        struct runtime_record runtime;
        struct collection_record collection;
        struct bitmap_record bitmap;
        struct dex_record dex;
        struct oom_record oom;
        struct gone_record gone;
        struct vitals_record vitals;
        struct outlook_record outlook;
        struct tracing_record tracing;
    };
};

/* Appends a record to a growable array of bytes. `fields` is its struct; texts may be NULL. */
void record_append(uint8_t **bytes, enum record_type type, const void *fields, size_t size,
                   const char *text, const char *second_text);
#define RECORD_APPEND(bytes, type, fields, text) \
    record_append(bytes, type, &(fields), sizeof(fields), text, NULL)

/* Decodes the record at *at and moves past it. Its texts point into the bytes. */
bool record_decode(const uint8_t **at, const uint8_t *end, struct record *record);
