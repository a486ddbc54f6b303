#include "service/outbox.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/statvfs.h>

#include "base/log.h"
#include "model/words.h"
#include "service/state_folder.h"
#include "view/json.h"
#include "view/metrics.h"

#define METRICS_REST_PER_WORK 2000
#define SHORTEST_METRICS_REST_NS (900 * NS_PER_MS)
#define LONGEST_METRICS_REST_NS (15 * NS_PER_SECOND)
constexpr size_t MAX_UNSAVED_BYTES = 64 * MIB;
constexpr uint64_t RETRY_INTERVAL_NS = 60 * NS_PER_SECOND;

static const char *kind_of(const struct alert *alert)
{
    static const char *const kinds[] = {
        [ALERT_OOM] = "out_of_memory", [ALERT_DEATH] = "death", [ALERT_TRACED] = "malloc_trace"};

    return alert->type == ALERT_RISK ? subject_terms[alert->change.subject].key
                                     : kinds[alert->type];
}

static const char *level_of(const struct alert *alert)
{
    return alert->type == ALERT_RISK  ? risk_terms[alert->change.risk].key
           : alert->type == ALERT_OOM ? risk_terms[RISK_CRITICAL].key
                                      : "info";
}

static json_t *figures_json(const struct figures *figures)
{
    json_t *object = json_object(), *lower_bounds = json_array();

    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        const char *key = figure_terms[figure].key;

        json_object_set_new(object, key,
                            json_count_if(figures_have(figures, figure), figures->value[figure]));
        if (figures_is_lower_bound(figures, figure))
            json_array_append_new(lower_bounds, json_string(key));
    }
    json_object_set_new(object, "traced_live_error_bytes",
                        json_count_if(figures_have(figures, FIGURE_TRACED), figures->traced_error));
    json_object_set_new(object, "lower_bounds", lower_bounds);
    return object;
}

static json_t *create_alert_json(const struct alert *alert, const char *trace,
                                 const char *trace_error)
{
    const struct process_record *record = &alert->summary.record;
    bool is_death = alert->type == ALERT_DEATH;
    uint64_t left = alert->change.ms_left_plus_1;

    return json_pack(
        "{so so so ss ss so so ss? so so so so so}", "time", json_seconds(alert->wall_time_ns),
        "pid", json_count(record->pid), "name", json_text(alert->summary.name), "kind",
        kind_of(alert), "level", level_of(alert), "message", json_text(alert->message), "trace",
        json_text(trace), "trace_error", trace_error, "bits",
        json_count_if(record->bits, record->bits), "seconds_left",
        left ? json_seconds((left - 1) * NS_PER_MS) : json_null(), "signal",
        json_count_if(is_death && record->ending == ENDING_SIGNAL, record->status), "exit_status",
        json_count_if(is_death && record->ending == ENDING_EXIT, record->status), "figures",
        figures_json(&alert->summary.figures));
}

static uint64_t get_free_disk_bytes(void)
{
    struct statvfs disk;

    return statvfs(".", &disk) ? 0 : (uint64_t)disk.f_bfree * disk.f_frsize;
}

static void drop_unsaved(struct outbox *outbox, size_t index)
{
    outbox->unsaved_bytes -= arrlenu(outbox->unsaved[index].records);
    arrfree(outbox->unsaved[index].records);
    json_decref(outbox->unsaved[index].alert);
    arrdel(outbox->unsaved, index);
}

static void give_up_oldest_unsaved(struct outbox *outbox)
{
    const struct unsaved_trace *trace = outbox->unsaved;

    log_warning("the disk has stayed full, so the %s trace of %s (pid %d) is lost", trace->occasion,
                trace->summary.name, (int)trace->summary.record.pid);
    drop_unsaved(outbox, 0);
}

/* Takes the trace's records over. The newest trace is kept whatever its size. */
static void keep_unsaved(struct outbox *outbox, struct unsaved_trace trace)
{
    json_incref(trace.alert);
    arrput(outbox->unsaved, trace);
    outbox->unsaved_bytes += arrlenu(trace.records);
    while (outbox->unsaved_bytes > MAX_UNSAVED_BYTES && arrlen(outbox->unsaved) > 1)
        give_up_oldest_unsaved(outbox);
    outbox->free_disk_bytes = get_free_disk_bytes();
    outbox->next_retry_ns = boot_time_ns() + RETRY_INTERVAL_NS;
}

void outbox_retry_traces(struct outbox *outbox, bool is_last)
{
    /* A quota that is raised does not show in the free bytes. */
    if (!arrlen(outbox->unsaved) || (!is_last && boot_time_ns() < outbox->next_retry_ns &&
                                     get_free_disk_bytes() <= outbox->free_disk_bytes))
        return;
    /* The newest first: a process's later trace holds its earlier ones. */
    for (ptrdiff_t i = arrlen(outbox->unsaved) - 1; i >= 0; i--) {
        struct unsaved_trace *trace = &outbox->unsaved[i];
        char *path = store_trace(outbox->store, &trace->summary, trace->occasion, trace->records);

        if (!path && is_disk_full(-errno))
            break;
        if (path) {
            json_object_set_new(trace->alert, "trace", json_text(path));
            json_object_set_new(trace->alert, "trace_error", json_null());
            log_info("saved late: memtraced report %s", path);
        }
        free(path);
        drop_unsaved(outbox, (size_t)i);
    }
    outbox->free_disk_bytes = get_free_disk_bytes();
    outbox->next_retry_ns = boot_time_ns() + RETRY_INTERVAL_NS;
    while (is_last && arrlen(outbox->unsaved))
        give_up_oldest_unsaved(outbox);
    if (!arrlen(outbox->unsaved))
        arrfree(outbox->unsaved);
}

void outbox_send_alert(struct outbox *outbox, const struct alert *alert)
{
    bool is_all_clear = alert->type == ALERT_RISK && !alert->change.risk;
    uint8_t *records = is_all_clear ? NULL : keeper_trace(outbox->keeper, alert->flight);

    if (alert->type != ALERT_LOOMS) {
        char *trace =
            records ? store_trace(outbox->store, &alert->summary, kind_of(alert), records) : NULL;
        int error = records && !trace ? errno : 0;
        json_t *line = create_alert_json(alert, trace, error ? strerror(error) : NULL);

        if (is_disk_full(-error)) {
            keep_unsaved(outbox,
                         (struct unsaved_trace){alert->summary, kind_of(alert), records, line});
            records = NULL;
        }
        store_alert(outbox->store, line);
        if (trace)
            log_info("next: memtraced report %s", trace);
        outbox->alerts += alert->change.risk || alert->type == ALERT_OOM;
        outbox->metrics_rest_ns = 0;
        json_decref(line);
        free(trace);
    }
    arrfree(records);
}

void outbox_save_those_at_risk(struct outbox *outbox)
{
    struct summary *summaries = keeper_summaries(outbox->keeper);

    array_for_each (summary, summaries) {
        struct flight *flight = summary->risk && !summary->record.ending
                                    ? keeper_find(outbox->keeper, summary->id, summary)
                                    : NULL;

        if (!flight)
            continue;
        uint8_t *records = keeper_trace(outbox->keeper, flight);
        char *trace = store_trace(outbox->store, summary, "stop", records);

        if (trace)
            log_info("still at risk: memtraced report %s", trace);
        free(trace);
        arrfree(records);
        flight_release(flight);
    }
    arrfree(summaries);
}

void outbox_write_metrics(struct outbox *outbox, bool force)
{
    uint64_t now = boot_time_ns(), version = outbox->keeper ? keeper_version(outbox->keeper) : 0;
    uint64_t rest_ns =
        version == outbox->metrics_version ? 2 * LONGEST_METRICS_REST_NS : outbox->metrics_rest_ns;
    char *text = NULL;
    size_t size = 0;

    if (!force && now < outbox->metrics_ns + rest_ns)
        return;
    struct summary *summaries = outbox->keeper ? keeper_summaries(outbox->keeper) : NULL;
    FILE *out = must_open_text(&text, &size);
    print_metrics(out,
                  &(struct daemon_state){outbox->keeper != NULL, outbox->alerts, wall_time_ns()},
                  summaries);
    fclose(out);
    store_replace(outbox->store, METRICS_FILE, 0600, text, size);
    if (outbox->public_metrics)
        store_replace(outbox->store, outbox->public_metrics, 0644, text, size);
    free(text);
    arrfree(summaries);
    outbox->metrics_version = version;
    outbox->metrics_ns = now;
    outbox->metrics_rest_ns =
        MIN(MAX((boot_time_ns() - now) * METRICS_REST_PER_WORK, SHORTEST_METRICS_REST_NS),
            LONGEST_METRICS_REST_NS);
}
