/* Hardware breakpoints on every thread of a process, those that it has yet to make included. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "probes/plan.h"

struct breakpoints;

struct breakpoint_request {
    int program_fd;
    const struct probe_plan *plan;
    uint64_t bias;
    pid_t pid;
    unsigned slots;      /* that each thread has */
    unsigned slots_used; /* by our other breakpoints in this process */
    bool is_held;        /* so it is making no thread */
};

/* Returns NULL and sets errno, to EBUSY if something else is using slots there. */
struct breakpoints *breakpoints_new(const struct breakpoint_request *request);
void breakpoints_free(struct breakpoints *breakpoints);

struct breakpoint_place {
    uint64_t address;
    uint64_t length;
};

/* One, on one thread, and not yet enabled. Returns a perf event, or a negative errno. */
int breakpoint_open(pid_t tid, struct breakpoint_place place);
/* Runs the program at each hit from now on. */
int breakpoint_enable(int fd, int program_fd);
/* How many more the thread could have. */
unsigned breakpoint_free_slots(pid_t tid, struct breakpoint_place place);
