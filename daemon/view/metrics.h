/* Summaries in Prometheus's text format. */
#pragma once

#include <stdio.h>

#include "model/figures.h"

struct daemon_state {
    bool is_up;
    uint64_t alerts;
    uint64_t wall_time_ns;
};

void print_metrics(FILE *out, const struct daemon_state *daemon, const struct summary *summaries);
