/* Reads what the sampler reports into a process's ledger. */
#pragma once

#include "capture/process.h"
#include "event.h"

bool is_sampler_library(const char *path);
/* Its samples are heard from now on. Those that are live already are read from its table. */
void sample_events_begin(struct process *process, const struct module *sampler, uint64_t bias,
                         uint64_t time_ns);
/* A forked child is measured, even if it takes no sample. `parent` may be NULL. */
void sample_events_inherit(struct process *child, const struct process *parent);
/* `values` are those of an EVENT_SAMPLE or EVENT_SAMPLED, and `stack` is the latter's. */
void sample_event(struct process *process, struct thread *thread, const __u64 values[EVENT_VALUES],
                  uint32_t stack, uint64_t time_ns);
