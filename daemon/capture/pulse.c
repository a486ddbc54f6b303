#include "capture/pulse.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proc/proc.h"
#include "proc/vitals.h"

#define IDLE_NS NS_PER_SECOND
#define IDLE_WITHOUT_EVENTS_NS (200 * NS_PER_MS)
#define CLOSEST_WATCH_NS (20 * NS_PER_MS)
/* The kernel may swap out a process that does not run. */
#define STATM_REGARDLESS_NS (15 * NS_PER_SECOND)
#define VITALS_REGARDLESS_NS (30 * NS_PER_SECOND)
/* Before Linux 6.2 descriptors are counted only with the vitals. */
#define VITALS_FOR_DESCRIPTORS_NS (3 * NS_PER_SECOND)
#define READINGS_PER_GROWTH_TIME 20
#define SLOWEST_READING_NS (500 * NS_PER_MS)
#define NOTABLE_SHARE 32

/* The least time between two readings of a map: fixed, and as a multiple of what one takes. */
struct rest {
    uint64_t least_ns, per_work;
};

static const struct rest urgent = {0, 4}, near_limit = {100 * NS_PER_MS, 20},
                         lively = {350 * NS_PER_MS, 100}, calm = {2 * NS_PER_SECOND, 500};

void pulse_init(struct pulse *pulse, pid_t pid, bool has_events)
{
    *pulse = (struct pulse){
        .pid = pid,
        .statm_fd = -1,
        .descriptors_fd = -1,
        .has_events = has_events,
        .vitals_are_stale = true,
        .wanted = WANT_AT_ONCE,
        .began_ns = awake_time_ns(),
    };
}

void pulse_clear(struct pulse *pulse)
{
    if (pulse->statm_fd >= 0)
        close(pulse->statm_fd);
    if (pulse->descriptors_fd >= 0)
        close(pulse->descriptors_fd);
    pulse->statm_fd = pulse->descriptors_fd = -1;
}

uint64_t pulse_next(uint64_t now_ns, uint64_t interval_ns)
{
    return (now_ns / interval_ns + 1) * interval_ns;
}

/* From files that are held open, this takes a tenth of the time that the vitals do. */
static void read_statm(struct pulse *pulse, uint64_t now)
{
    enum {
        SIZE,
        RESIDENT,
        SHARED,
        TEXT,
        LIBRARY,
        DATA,
        FIELD_COUNT
    };
    uint64_t pages[FIELD_COUNT];
    char text[160] = "", *at = text;
    struct stat folder = {0};

    pulse->statm_ns = now;
    pulse->has_lost_thread = pread(pulse->statm_fd, text, sizeof(text) - 1, 0) <= 0 || *text == '0';
    if (pulse->has_lost_thread)
        return;
    for (size_t i = 0; i < FIELD_COUNT; i++)
        pages[i] = strtoull(at, &at, 10);
    fstat(pulse->descriptors_fd, &folder);
    /* Most of mprotect's changes show in the size of the data. */
    struct statm statm = {pages[SIZE] * (uint64_t)getpagesize(), pages[DATA], pages[RESIDENT],
                          pages[SHARED], (uint64_t)folder.st_size};
    if (!memcmp(&statm, &pulse->statm, sizeof(statm)))
        return;
    if (statm.size != pulse->statm.size || statm.data != pulse->statm.data) {
        pulse->map_is_stale = true;
        pulse->resized_ns = pulse->statm.size ? now : 0;
    }
    pulse->vitals_are_stale = true;
    pulse->changed_ns = pulse->statm.size ? now : 0;
    pulse->statm = statm;
}

static void read_vitals(struct pulse *pulse, struct capture *capture, uint64_t now)
{
    struct notice notice = {.type = NOTICE_VITALS, .pid = pulse->pid};

    pulse->vitals_ns = now;
    pulse->vitals_are_stale = pulse->has_run_since_vitals = false;
    if (!vitals_read(pulse->pid, pulse->tid, &notice.vitals) ||
        !memcmp(&notice.vitals, &pulse->vitals, sizeof(notice.vitals)))
        return;
    pulse->vitals = notice.vitals;
    notice.available_memory = vitals_available_memory(pulse->tid);
    notice_post(&capture->to_drain, &notice, NULL);
}

static void read_map(struct pulse *pulse, struct capture *capture)
{
    struct notice notice = {.type = NOTICE_SAMPLE,
                            .pid = pulse->pid,
                            .sample = {.began_ns = boot_time_ns(), .awake_ns = awake_time_ns()}};
    struct snapshot *snapshot = snapshot_take(pulse->pid, pulse->tid, SNAPSHOT_QUICK);

    pulse->mapped_ns = awake_time_ns();
    pulse->map_cost_ns = pulse->mapped_ns - notice.sample.awake_ns;
    pulse->mapped_size = pulse->statm.size;
    pulse->map_is_stale = pulse->has_run_since_map = false;
    pulse->wanted = WANT_NOTHING;
    if (!snapshot)
        return;
    uint64_t count = arrlenu(snapshot->maps.entries), most = snapshot->limits.max_mappings;
    bool is_multiplying = pulse->limit && count > pulse->mapping_count + most / (4 * NOTABLE_SHARE);
    pulse->limit = limits_total(&snapshot->limits);
    pulse->mapping_count = count;
    pulse->is_near_limit =
        pulse->mapped_size > pulse->limit / 2 || count > most / 2 || is_multiplying;
    notice.sample.snapshot = snapshot;
    notice_post(&capture->to_drain, &notice, NULL);
}

/* The size at which the risk would be higher than at the last reading of the map. */
static uint64_t next_threshold(const struct pulse *pulse, const struct thresholds *thresholds)
{
    for (enum risk risk = RISK_WARNING; risk < RISK_COUNT; risk++) {
        uint64_t size = (uint64_t)((double)pulse->limit / 100 * (double)thresholds->percent[risk]);

        if (size >= pulse->mapped_size)
            return size;
    }
    return pulse->limit;
}

static bool is_narrow(const struct pulse *pulse)
{
    return pulse->limit && (pulse->limit <= 4 * GIB || pulse->is_near_limit);
}

static uint64_t map_due_ns(const struct pulse *pulse, const struct thresholds *thresholds)
{
    uint64_t size = pulse->statm.size;
    uint64_t change = MAX(size, pulse->mapped_size) - MIN(size, pulse->mapped_size);
    bool is_urgent = pulse->wanted == WANT_AT_ONCE ||
                     (pulse->limit && (size > next_threshold(pulse, thresholds) ||
                                       change > pulse->limit / NOTABLE_SHARE));
    struct rest rest = is_urgent                                           ? urgent
                       : pulse->is_near_limit                              ? near_limit
                       : is_narrow(pulse) || change > size / NOTABLE_SHARE ? lively
                                                                           : calm;
    /* A young process changes most, and is soon gone. */
    uint64_t age = pulse->mapped_ns - MIN(pulse->began_ns, pulse->mapped_ns);
    uint64_t rest_ns =
        MAX(MIN(rest.least_ns, near_limit.least_ns + age), pulse->map_cost_ns * rest.per_work);

    if (pulse->map_is_stale || pulse->wanted >= WANT_SOON)
        return pulse->mapped_ns + rest_ns;
    if (pulse->wanted != WANT_FOLLOW_UP)
        return UINT64_MAX;
    uint64_t unchanged_ns =
        pulse->mapped_ns - MAX(pulse->began_ns, MIN(pulse->resized_ns, pulse->mapped_ns));
    return pulse->mapped_ns + MAX(MAX(rest_ns, near_limit.least_ns), unchanged_ns / 2);
}

static uint64_t interval_ns(const struct pulse *pulse, const struct thresholds *thresholds,
                            uint64_t reading_ns, uint64_t now)
{
    uint64_t interval = now < pulse->changed_ns + 2 * IDLE_NS ? reading_ns : IDLE_NS;

    if (!is_narrow(pulse))
        return interval;
    if (now >= pulse->resized_ns + IDLE_NS)
        return pulse->has_events ? interval : MIN(interval, IDLE_WITHOUT_EVENTS_NS);
    /* Often enough for a leak that would take the whole space in a second. */
    uint64_t threshold = next_threshold(pulse, thresholds);
    double share_left =
        (double)(threshold - MIN(threshold, pulse->statm.size)) / (double)pulse->limit;
    uint64_t safe_ns = (uint64_t)(share_left * NS_PER_SECOND) / CLOSEST_WATCH_NS * CLOSEST_WATCH_NS;
    return MIN(MAX(safe_ns, CLOSEST_WATCH_NS), MIN(interval, IDLE_WITHOUT_EVENTS_NS / 2));
}

uint64_t pulse_check(struct pulse *pulse, struct capture *capture, pid_t tid, bool has_run)
{
    const struct thresholds *thresholds = &capture->space.thresholds;
    uint64_t now = awake_time_ns(),
             reading_ns = capture->watch->growth_time_ns / READINGS_PER_GROWTH_TIME;

    reading_ns = reading_ns ? MIN(MAX(reading_ns, CLOSEST_WATCH_NS), SLOWEST_READING_NS)
                            : SLOWEST_READING_NS;
    if (tid != pulse->tid) {
        pulse_clear(pulse);
        pulse->tid = tid;
        pulse->statm_fd = proc_open(tid, "statm", O_RDONLY);
        pulse->descriptors_fd = proc_open(tid, "fd", O_PATH);
        has_run = true;
    }
    pulse->has_run_since_map |= has_run;
    pulse->has_run_since_vitals |= has_run;
    if (has_run || now > pulse->statm_ns + STATM_REGARDLESS_NS)
        read_statm(pulse, now);
    pulse->vitals_are_stale |=
        pulse->has_run_since_vitals &&
        now > pulse->vitals_ns +
                  (pulse->statm.descriptors ? VITALS_REGARDLESS_NS : VITALS_FOR_DESCRIPTORS_NS);

    bool reads_map = now >= map_due_ns(pulse, thresholds);
    /* A wake-up comes a little late, and the next must not be skipped for that. */
    if (pulse->vitals_are_stale && (reads_map || now >= pulse->vitals_ns + reading_ns / 4 * 3))
        read_vitals(pulse, capture, now);
    if (reads_map)
        read_map(pulse, capture);
    return MIN(pulse_next(now, interval_ns(pulse, thresholds, reading_ns, now)),
               map_due_ns(pulse, thresholds));
}
