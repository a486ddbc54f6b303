/* What the daemon leaves for others to read: a line and a trace for each alert, and the metrics. */
#pragma once

#include "service/store.h"

/* A trace that waits in memory for the disk to have space. */
struct unsaved_trace {
    struct summary summary;
    const char *occasion;
    uint8_t *records;
    json_t *alert;
};

struct outbox {
    struct keeper *keeper; /* NULL once the daemon has stopped */
    struct store *store;
    const char *public_metrics; /* a second copy that anyone may read, or NULL */
    uint64_t alerts;
    uint64_t metrics_version;
    uint64_t metrics_ns;
    uint64_t metrics_rest_ns;
    struct unsaved_trace *unsaved; /* oldest first */
    size_t unsaved_bytes;
    uint64_t free_disk_bytes; /* when saving last failed */
    uint64_t next_retry_ns;
};

void outbox_send_alert(struct outbox *outbox, const struct alert *alert);
/* Before a stop: a trace of each process that is still running and at risk. */
void outbox_save_those_at_risk(struct outbox *outbox);
/* Without `force`, only if they are due. */
void outbox_write_metrics(struct outbox *outbox, bool force);
/* Saves the traces that found the disk full. With `is_last`, those that still fail are given up. */
void outbox_retry_traces(struct outbox *outbox, bool is_last);
