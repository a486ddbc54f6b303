/* The drain's part in a watch. There each process has a journal of its own, which is a trace by
 * itself, so nothing is left of a process that has gone. */
#pragma once

#include "capture/process.h"
#include "capture/shared.h"
#include "ledger/growth.h"

/* One process's records of one moment, on their way to the keeper. */
struct batch {
    uint64_t id; /* 0 only says that the first look at every process has been handed over */
    uint64_t start_ns;
    uint8_t *records;
    struct frame *frames; /* to be named; each holds its module */
    bool is_last;
};

/* Also frees what nobody took over. */
void batch_free(void *batch);

struct watched {
    uint64_t id;
    /* Until the watcher has taken it on, it is only followed so as to miss none of its mappings. */
    bool is_adopted;
    bool is_deep; /* its code is known, and its mappings are charged to stacks */
    bool has_news;
    bool is_resting;
    bool is_growing;
    enum want wanted;
    uint64_t last_event_ns;
    uint64_t last_growth_ns;
    struct target_state counted; /* losses, some perhaps by an earlier program of the process */
    struct vitals_record vitals;
    uint64_t available_memory;
    struct growth growth;
};

struct process *watched_new(struct capture *capture, uint64_t id, const struct notice *notice);
/* Hands over its last records, and frees it. */
void watched_end(struct capture *capture, struct process *process, uint64_t time_ns);
void watched_deepen(struct capture *capture, struct process *process);
/* Returns false for a notice that is left to the caller. */
bool watched_apply(struct capture *capture, struct process *process, struct notice *notice);
void watched_note_event(struct capture *capture, struct process *process, const struct event *event,
                        uint64_t time_ns);
void watched_count_losses(struct capture *capture, struct process *process);
void watched_tick(struct capture *capture, struct process *process, uint64_t time_ns);
