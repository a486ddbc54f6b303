/* The inside of the drain's table, for processes.c and watch_notices.c. */
#pragma once

#include "capture/processes.h"

struct entry {
    pid_t key;
    struct process *process; /* NULL for a child of vfork, which stands for... */
    pid_t shares_with;
};

struct processes {
    struct capture *capture;
    struct journal *journal;
    struct unwinder *unwinder;
    struct entry *entries;
    bool launched;
    uint64_t lost_events;
    uint64_t watched_count;
};

void processes_ask(struct processes *processes, enum notice_type type, pid_t pid, pid_t tid);
/* Both write its last records and free it. The second also takes it out of the table. */
void processes_retire(struct processes *processes, struct entry entry, enum process_ending ending,
                      int status, uint64_t time_ns);
void processes_end(struct processes *processes, struct entry entry, const struct notice *notice,
                   int status);
void processes_apply_to(struct processes *processes, struct process *process,
                        struct notice *notice);

/* In a watch, processes come and go by notices from the whole machine. */
void watch_notice(struct processes *processes, struct notice *notice);
