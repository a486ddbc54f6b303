#include "model/estimates.h"

#include <math.h>
#include <stdio.h>

#include "base/units.h"

/* A block of size s adds s^2 / (e^(s/I) - 1) to the variance. That is at most I * s, and never more
 * than this many times I^2, which is what makes the error of a few huge blocks small. */
#define MOST_VARIANCE_PER_BLOCK 0.65
/* For blocks of which no sample has been taken at all. */
#define UNSEEN_INTERVALS 3

uint64_t estimate_error(uint64_t interval, struct amount estimate)
{
    double mean = (double)interval, variance = mean * (double)estimate.bytes;

    if (estimate.count)
        variance = fmin(variance, MOST_VARIANCE_PER_BLOCK * mean * mean * (double)estimate.count);
    double error = 2 * sqrt(variance + UNSEEN_INTERVALS * mean * mean);
    return interval > 1 ? (uint64_t)fmin(error, (double)INT64_MAX) : 0;
}

uint64_t holder_error(const struct model_process *process, const struct holder *holder)
{
    struct amount both = holder->held;

    /* What it held before, and what it holds now. */
    amount_add(&both, holder->before);
    amount_add(&both, holder->before);
    return estimate_error(process->record.sample_interval,
                          (int64_t)both.bytes < 0 ? holder->before : both);
}

struct error_label format_error(uint64_t error)
{
    struct error_label label = {""};

    if (error)
        snprintf(label.text, sizeof(label.text), " (estimated, +/- %s)", format_size(error).text);
    return label;
}
