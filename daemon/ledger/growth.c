#include "ledger/growth.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/units.h"
#include "space/forecast.h"
#include "space/risk.h"

#define WINDOW_STEP 1.3
/* Growth by less than this share of the whole is not worth an alert, however steady. */
#define LEAST_SHARE 0.1
#define CRITICAL_MS_LEFT 60000
/* A level falls after no new high for this many of the shortest windows, or for its own window. */
#define CALM_WINDOWS 6
#define PERCENT_MARGIN 3

static const struct {
    uint64_t least;  /* over twice the shortest window or more; over less, more in proportion */
    bool has_levels; /* those of references and the Java heap are set by their ledgers */
} rules[SUBJECT_COUNT] = {
    [SUBJECT_JNI_GLOBAL] = {512, false},     [SUBJECT_JNI_WEAK] = {512, false},
    [SUBJECT_MEMORY] = {64 * MIB, true},     [SUBJECT_BITMAPS] = {16 * MIB, true},
    [SUBJECT_JAVA_HEAP] = {16 * MIB, false}, [SUBJECT_THREADS] = {32, true},
    [SUBJECT_DESCRIPTORS] = {64, true},
};

struct rise {
    double rate;
    double window;
};

void growth_clear(struct growth *growth)
{
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++)
        trend_clear(&growth->gauges[subject].trend);
}

static struct rise find_rise(const struct gauge *gauge, uint64_t least, double shortest)
{
    double length = trend_length(&gauge->trend);

    for (int step = 0; gauge->amount - gauge->lowest >= least; step++) {
        double window = shortest * pow(WINDOW_STEP, step);

        if (window > length)
            break;
        double rate = trend_steady_rate(&gauge->trend, window);
        if (rate * window >= fmax((double)least * fmax(1, 2 * shortest / window),
                                  LEAST_SHARE * (double)gauge->amount))
            return (struct rise){rate, window};
    }
    return (struct rise){0};
}

/* Only the limit on descriptors is the process's own, and certain. */
static enum risk risk_by_limit(struct growth_reading reading, uint64_t margin)
{
    enum risk risk = RISK_CRITICAL;

    if (reading.subject != SUBJECT_DESCRIPTORS || !reading.limit)
        return RISK_OK;
    while (risk && reading.amount * 100 / reading.limit + margin < DEFAULT_THRESHOLDS.percent[risk])
        risk--;
    return risk;
}

static bool has_calmed(const struct gauge *gauge, double now, double shortest)
{
    const struct risk_record *flagged = &gauge->risk;
    double patience = fmax(CALM_WINDOWS * shortest, (double)flagged->window_ms / 1000);

    return (flagged->growth && gauge->amount + flagged->growth / 2 < flagged->amount) ||
           now - gauge->highest_at > patience;
}

static void assess(struct growth *growth, struct growth_reading reading, struct rise rise,
                   double now, uint64_t time_ns)
{
    struct gauge *gauge = &growth->gauges[reading.subject];
    bool is_close = gauge->ms_left_plus_1 && gauge->ms_left_plus_1 <= CRITICAL_MS_LEFT;
    enum risk by_rise = !rise.rate ? RISK_OK : is_close ? RISK_CRITICAL : RISK_WARNING;
    enum risk risk = MAX(by_rise, risk_by_limit(reading, 0));

    if (!gauge->risk.risk || reading.amount > gauge->highest || rise.rate > 0) {
        gauge->highest = reading.amount;
        gauge->highest_at = now;
    }
    bool falls = gauge->risk.risk && !risk && !risk_by_limit(reading, PERCENT_MARGIN) &&
                 has_calmed(gauge, now, (double)growth->shortest_ns / NS_PER_SECOND);
    if (risk <= gauge->risk.risk && !falls)
        return;
    gauge->risk = (struct risk_record){
        .process = growth->process,
        .time = journal_time(growth->journal, time_ns),
        .risk = risk,
        .reason = rise.rate > 0 ? RISK_REASON_GROWTH : RISK_REASON_NONE,
        .ms_left_plus_1 = gauge->ms_left_plus_1,
        .subject = reading.subject,
        .amount = reading.amount,
        .limit = reading.subject == SUBJECT_DESCRIPTORS ? reading.limit : 0,
        .growth = MIN((uint64_t)(rise.rate * rise.window), reading.amount - gauge->lowest),
        .window_ms = (uint64_t)(rise.window * 1000),
    };
    JOURNAL_WRITE(growth->journal, RECORD_RISK, gauge->risk, NULL);
}

void growth_read(struct growth *growth, struct growth_reading reading, uint64_t awake_ns,
                 uint64_t time_ns)
{
    struct gauge *gauge = &growth->gauges[reading.subject];
    double now = (double)awake_ns / NS_PER_SECOND;
    double shortest = (double)growth->shortest_ns / NS_PER_SECOND;
    bool is_first = !gauge->trend.points;

    if (!is_first && reading.amount == gauge->amount && !gauge->risk.risk && !gauge->ms_left_plus_1)
        return;
    gauge->amount = reading.amount;
    gauge->lowest = is_first ? reading.amount : MIN(gauge->lowest, reading.amount);
    trend_add(&gauge->trend, now, -(double)reading.amount);

    struct rise rise = find_rise(gauge, rules[reading.subject].least, shortest);
    double headroom = fmax((double)reading.limit - (double)reading.amount, 0);
    gauge->ms_left_plus_1 =
        rise.rate > 0 && reading.limit ? forecast_of_seconds(headroom / rise.rate) : 0;
    if (rules[reading.subject].has_levels)
        assess(growth, reading, rise, now, time_ns);
}

bool growth_flush(struct growth *growth)
{
    struct outlook_record outlook = {0};
    bool is_flagged = false;

    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        uint64_t left = growth->gauges[subject].ms_left_plus_1;

        is_flagged |= growth->gauges[subject].risk.risk != RISK_OK;
        if (left && (!outlook.ms_left_plus_1 || left < outlook.ms_left_plus_1))
            outlook = (struct outlook_record){0, subject, left};
    }
    if (memcmp(&outlook, &growth->outlook, sizeof(outlook)) != 0) {
        growth->outlook = outlook;
        outlook.process = growth->process;
        JOURNAL_WRITE(growth->journal, RECORD_OUTLOOK, outlook, NULL);
    }
    return is_flagged || outlook.ms_left_plus_1;
}
