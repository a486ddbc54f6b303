#include "flight/flight.h"

#include <sys/param.h>

#include "base/containers.h"
#include "view/alert_text.h"
#include "view/space_text.h"

#define LOOMS_WITHIN_MS 60000

struct flight *flight_new(uint64_t id, uint64_t start_ns)
{
    struct flight *flight = NEW(struct flight);

    flight->id = id;
    flight->start_ns = start_ns;
    flight->holds = 1;
    flight->model = model_new();
    /* The timeline has the earlier ones. */
    flight->model->collections_kept = 1;
    return flight;
}

struct flight *flight_hold(struct flight *flight)
{
    flight->holds++;
    return flight;
}

void flight_release(struct flight *flight)
{
    if (!flight || --flight->holds)
        return;
    array_for_each (frame, flight->unnamed)
        module_release(frame->module);
    arrfree(flight->unnamed);
    arrfree(flight->names);
    timeline_clear(&flight->timeline);
    model_free(flight->model);
    free(flight);
}

static const struct model_process *process_of(const struct flight *flight)
{
    return &arrlast(flight->model->processes);
}

void flight_catch_up(struct flight *flight)
{
    struct tick_record *tick = &flight->model->tick;

    if (!flight->ended_ns)
        tick->time = MAX(tick->time, boot_time_ns() - flight->start_ns);
}

struct summary flight_summary(struct flight *flight)
{
    flight_catch_up(flight);
    struct summary summary = summary_of(flight->model, process_of(flight));
    summary.id = flight->id;
    return summary;
}

void alert_free(void *item)
{
    struct alert *alert = item;

    flight_release(alert->flight);
    free(alert->message);
    free(alert);
}

/* Takes `message` over. */
static struct alert *raise_alert(struct alert ***alerts, struct flight *flight,
                                 enum alert_type type, char *message)
{
    struct alert *alert = NEW(struct alert);

    *alert = (struct alert){.type = type,
                            .wall_time_ns = wall_time_ns(),
                            .summary = flight_summary(flight),
                            .message = message,
                            .flight = flight_hold(flight)};
    arrput(*alerts, alert);
    return alert;
}

static void raise_risks(struct alert ***alerts, struct flight *flight)
{
    const struct record *changes = process_of(flight)->kept[KEPT_RISKS];

    for (; flight->risks_told < arrlenu(changes); flight->risks_told++) {
        struct alert *alert = raise_alert(alerts, flight, ALERT_RISK, NULL);

        alert->change = changes[flight->risks_told].risk;
        alert->message = describe_change(&alert->change, process_of(flight));
        flight->was_flagged |= alert->change.risk != RISK_OK;
    }
}

struct alert **flight_take_alerts(struct flight *flight)
{
    const struct model_process *process = process_of(flight);
    const struct space_record *space = model_space(process);
    struct alert **alerts = NULL;

    raise_risks(&alerts, flight);
    if (!flight->has_told_oom && model_first_oom(process)) {
        flight->has_told_oom = flight->was_flagged = true;
        raise_alert(&alerts, flight, ALERT_OOM, describe_oom(model_first_oom(process)));
    }
    if (process->tracing.until != flight->tracing_told && process->tracing.until)
        raise_alert(&alerts, flight, ALERT_TRACED, describe_tracing(process));
    flight->tracing_told = process->tracing.until;
    if (process->record.ending && flight->was_flagged)
        raise_alert(&alerts, flight, ALERT_DEATH, describe_death(process));
    if (!flight->has_loomed && !flight->was_flagged && space && space->ms_left_plus_1 &&
        space->ms_left_plus_1 < LOOMS_WITHIN_MS) {
        flight->has_loomed = true;
        raise_alert(&alerts, flight, ALERT_LOOMS, NULL);
    }
    return alerts;
}
