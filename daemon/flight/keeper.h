/* Keeps a flight recording of each watched process, and raises the alerts. It has a thread that
 * takes the drain's batches in, and any thread may ask it. */
#pragma once

#include "capture/shared.h"
#include "model/figures.h"

struct keeper;
struct flight;

enum alert_type {
    ALERT_RISK,   /* `change` says which level has changed */
    ALERT_OOM,    /* the process's first OutOfMemoryError */
    ALERT_DEATH,  /* of a process that had been flagged */
    ALERT_TRACED, /* its malloc is no longer traced */
    ALERT_LOOMS,  /* none yet: naming its frames now will let the real one go out sooner */
};

struct alert {
    enum alert_type type;
    uint64_t wall_time_ns;
    struct risk_record change;
    struct summary summary;
    char *message;
    struct flight *flight; /* held */
};

struct keeper_options {
    struct mailbox *alerts; /* NULL to raise none */
    bool auto_trace;
};

struct keeper *keeper_new(struct capture *capture, const struct keeper_options *options);
/* Returns once every process has had its first look. */
void keeper_wait_until_ready(struct keeper *keeper);
/* Takes in what the drain has left, and ends its thread. It can still be asked. */
void keeper_stop(struct keeper *keeper);
void keeper_free(struct keeper *keeper);

/* It changes whenever a summary may have. */
uint64_t keeper_version(const struct keeper *keeper);
/* In the order they began, for the caller to arrfree. The flagged stay a minute past their end. */
struct summary *keeper_summaries(struct keeper *keeper);
/* Holds the flight with that id, and fills in its summary. NULL if it has gone. */
struct flight *keeper_find(struct keeper *keeper, uint64_t id, struct summary *summary);
/* The records of a whole trace of it until now, with names, for the caller to arrfree. */
uint8_t *keeper_trace(struct keeper *keeper, struct flight *flight);
void flight_release(struct flight *flight);
void alert_free(void *alert);
