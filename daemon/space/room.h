/* How much of an address space is used, and what can still be mapped in it. */
#pragma once

#include "space/snapshot.h"

#define GAP_CLASSES 6

struct room {
    uint64_t limit;
    uint64_t used;
    uint64_t largest_gap;  /* that the kernel would find */
    uint64_t largest_free; /* the same, or less where another limit comes first */
    uint64_t roomy;        /* all that lies in gaps of 32 MiB and more */
    uint64_t mappings;
    uint64_t max_mappings;
    struct gaps_record gaps[GAP_CLASSES];
};

/* Adds up mappings, which must come in order. */
struct room_counter {
    const struct limits *limits;
    uint64_t last_end;
    struct room room;
};

struct room_counter room_begin(const struct limits *limits, uint64_t mappings);
void room_add(struct room_counter *counter, uint64_t start, uint64_t end);
struct room room_finish(struct room_counter *counter);
struct room room_of(const struct span *spans, const struct limits *limits, uint64_t mappings);

static inline uint64_t room_unused(const struct room *room)
{
    return room->limit > room->used ? room->limit - room->used : 0;
}
