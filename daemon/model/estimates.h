/* How far a sampled heap's figures may be from the truth. */
#pragma once

#include "model/holders.h"

static inline bool is_estimated(const struct model_process *process, enum kind kind)
{
    return kind == KIND_NATIVE && process->record.sample_interval > 1;
}

/* The truth lies within this many bytes of the estimate at least 19 times in 20. A `count` of 0 is
 * one that is not known. 0 for an interval of 0 or 1. */
uint64_t estimate_error(uint64_t interval, struct amount estimate);
/* The same for what a holder of the native heap holds, or for the difference that it stands for. */
uint64_t holder_error(const struct model_process *process, const struct holder *holder);
/* " (estimated, +/- 1.0 MiB)", or nothing if the error is 0. */
struct error_label {
    char text[64];
} format_error(uint64_t error);
