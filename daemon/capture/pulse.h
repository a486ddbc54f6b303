/* Decides, for one watched process, what is worth reading from /proc and when to look again. */
#pragma once

#include "capture/shared.h"

struct pulse {
    pid_t pid;
    pid_t tid;
    int statm_fd;
    int descriptors_fd;
    struct statm {
        uint64_t size, data, resident, shared, descriptors;
    } statm;
    struct vitals_record vitals;
    bool has_events;      /* BPF tells of its mappings, so an idle process needs no close watch */
    bool has_lost_thread; /* `tid` has ended */
    bool vitals_are_stale;
    bool map_is_stale;
    bool has_run_since_vitals;
    bool has_run_since_map;
    bool is_near_limit;
    enum want wanted;
    /* All by awake_time_ns(). */
    uint64_t began_ns, statm_ns, vitals_ns, changed_ns, resized_ns, mapped_ns;
    uint64_t map_cost_ns;
    uint64_t mapped_size;
    uint64_t mapping_count;
    uint64_t limit; /* 0 until a map has been read */
};

void pulse_init(struct pulse *pulse, pid_t pid, bool has_events);
void pulse_clear(struct pulse *pulse);
/* Posts what it has read to the drain, and returns when to be called again. */
uint64_t pulse_check(struct pulse *pulse, struct capture *capture, pid_t tid, bool has_run);
/* The next multiple of the interval, so that many processes share one wake-up. */
uint64_t pulse_next(uint64_t now_ns, uint64_t interval_ns);
