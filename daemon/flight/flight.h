/* All that is kept of one watched process. Only the keeper looks inside. */
#pragma once

#include "flight/keeper.h"
#include "flight/timeline.h"

struct flight {
    uint64_t id;
    uint64_t start_ns;
    _Atomic unsigned holds;
    /* Under the keeper's lock: */
    struct model *model;
    struct timeline timeline;
    struct frame *unnamed; /* each holds its module */
    uint64_t ended_ns;
    /* Under its lock for naming: */
    uint8_t *names;
    uint32_t name_count;
    /* What has been raised, for the keeper's thread alone: */
    size_t risks_told;
    uint64_t tracing_told;
    unsigned automatic_traces;
    bool was_flagged, has_told_oom, has_loomed;
};

struct flight *flight_new(uint64_t id, uint64_t start_ns);
struct flight *flight_hold(struct flight *flight);
/* No news means no change, so its model is of this moment. */
void flight_catch_up(struct flight *flight);
struct summary flight_summary(struct flight *flight);
/* What is new since the last call, as an array for the caller to arrfree. */
struct alert **flight_take_alerts(struct flight *flight);
