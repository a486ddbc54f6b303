/* One unwound stack, as the ledger receives it. */
#pragma once

#include <stdint.h>

#define MAX_FRAMES 256

/* Where a call returns to. No two calls that are under way on a thread share one, unless one
 * jumped to the other. */
struct return_point {
    uint64_t sp;
    uint64_t address;
};

struct backtrace {
    uint32_t depth;
    bool complete;                           /* it reached the thread's first frame */
    uint32_t frames[MAX_FRAMES];             /* ids in the stack table, innermost first */
    struct return_point returns[MAX_FRAMES]; /* zero for a frame that could not be left */
};

enum within {
    WITHIN_NO,
    WITHIN_YES,
    WITHIN_UNKNOWN, /* the backtrace ends too early to tell */
};

/* Was the backtrace taken inside the call that returns to `point`? */
enum within backtrace_within(const struct backtrace *backtrace, struct return_point point);
