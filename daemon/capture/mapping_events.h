/* Reads the events of bpf/mappings.bpf.c into a process's address space. */
#pragma once

#include "capture/process.h"
#include "event.h"

void mapping_event_plain(struct process *process, const struct plain_event *event);

/* `call` says who made it; this fills in the rest. `registers` are those of the event. */
void mapping_event_with_stack(struct process *process, const struct stack_event *event,
                              const struct registers *registers, struct mapping_call call);
