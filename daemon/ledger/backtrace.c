#include "ledger/backtrace.h"

enum within backtrace_within(const struct backtrace *backtrace, struct return_point point)
{
    bool passed = backtrace->complete;

    for (uint32_t i = 0; i < backtrace->depth; i++) {
        struct return_point here = backtrace->returns[i];

        if (here.sp == point.sp && here.address == point.address)
            return WITHIN_YES;
        passed |= here.sp >= point.sp;
    }
    return passed ? WITHIN_NO : WITHIN_UNKNOWN;
}
