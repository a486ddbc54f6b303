/* Flags what keeps growing in a process, though its address space may never run out. */
#pragma once

#include "ledger/journal.h"
#include "space/trend.h"

#define DEFAULT_GROWTH_TIME_NS (10 * NS_PER_SECOND)

struct growth_reading {
    enum subject subject;
    uint64_t amount;
    uint64_t limit; /* 0 if there is none to go by */
};

/* With only the first three set it is empty. */
struct growth {
    struct journal *journal;
    uint32_t process;
    uint64_t shortest_ns; /* growth that has lasted less is not sustained */
    struct gauge {
        struct trend trend;
        uint64_t amount;
        uint64_t lowest;
        uint64_t ms_left_plus_1;
        struct risk_record risk;
        /* While it is flagged: */
        uint64_t highest;
        double highest_at;
    } gauges[SUBJECT_COUNT];
    struct outlook_record outlook;
};

void growth_clear(struct growth *growth);
/* `awake_ns` stands still during a suspend. */
void growth_read(struct growth *growth, struct growth_reading reading, uint64_t awake_ns,
                 uint64_t time_ns);
/* Writes the outlook if it has changed. Returns whether a level or a forecast stands, which only
 * further readings can take back. */
bool growth_flush(struct growth *growth);
