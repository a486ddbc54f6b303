/* The things that happened to a process at one moment, in words. */
#pragma once

#include "model/model.h"

struct incident {
    uint64_t time;
    enum risk risk;
    char *text;
};

/* Changes of risk, OutOfMemoryErrors, heap errors, refusals and its end, earliest first. */
struct incident *incidents_of(const struct model_process *process);
void incidents_free(struct incident *incidents);
