#include <math.h>

#include "flight/timeline.h"
#include "ledger/growth.h"
#include "model/story.h"
#include "rig.h"
#include "view/table.h"

#define BLOCKS 40
#define TICKS 600

static void write_space(struct journal *journal, uint64_t used)
{
    struct space_record space = {.process = 1, .top = 4 * GIB, .limit = 4 * GIB, .used = used};
    struct region_record region = {.process = 1, .region = REGION_OTHER, .bytes = used};
    struct part_record part = {.process = 1, .region = REGION_OTHER, .bytes = used};

    JOURNAL_WRITE(journal, RECORD_SPACE, space, "OO..");
    JOURNAL_WRITE(journal, RECORD_REGION, region, NULL);
    JOURNAL_WRITE(journal, RECORD_PART, part, "a part");
}

/* Any record that a flight may hold, apart from those of the heap. */
static void write_something(struct journal *journal, uint64_t *state, uint64_t *bitmap)
{
    uint64_t number = random_below(state, 1000) + 1;
    struct vitals_record vitals = {.process = 1, .resident = number, .threads = number};
    struct refusal_record refusal = {.process = 1, .size = number % 3, .count = number};
    struct risk_record risk = {.process = 1, .risk = number % RISK_COUNT};
    struct runtime_record runtime = {.process = 1, .measured = MEASURE_ARRAYS, .assumes_pixels = 1};
    struct process_record process = {
        .id = 1, .pid = 7, .flags = PROCESS_HEAP_PROBED, .parent_pid = number};

    switch (random_below(state, 7)) {
    case 0:
        return write_space(journal, number);
    case 1:
        return JOURNAL_WRITE(journal, RECORD_VITALS, vitals, NULL);
    case 2:
        return JOURNAL_WRITE(journal, RECORD_REFUSAL, refusal, NULL);
    case 3:
        return JOURNAL_WRITE(journal, RECORD_RISK, risk, NULL);
    case 4:
        return JOURNAL_WRITE(journal, RECORD_PROCESS, process, number % 2 ? "odd" : "even");
    default:
        JOURNAL_WRITE(journal, RECORD_RUNTIME, runtime, NULL);
        if (*bitmap && number % 2) {
            JOURNAL_WRITE(journal, RECORD_GONE, ((struct gone_record){1, *bitmap}), NULL);
            *bitmap = 0;
            return;
        }
        *bitmap = *bitmap ?: ++journal->item_count;
        JOURNAL_WRITE(journal, RECORD_BITMAP,
                      ((struct bitmap_record){
                          .process = 1, .id = *bitmap, .storage = STORAGE_JAVA, .bytes = number}),
                      NULL);
    }
}

static void live_a_life(struct rig *rig, uint64_t seed, struct timeline *timeline)
{
    uint64_t state = seed, bitmaps[8] = {0};
    bool is_live[BLOCKS] = {0};

    for (int tick = 0; tick < TICKS; tick++) {
        for (uint64_t steps = random_below(&state, 6); steps; steps--) {
            uint64_t block = random_below(&state, BLOCKS), address = 0x10000 + block * 0x1000;
            int site = (int)random_below(&state, RIG_SITES), thread = (int)(block % RIG_THREADS);

            if (is_live[block])
                rig_enter(rig, thread, site, 0, "free", address, 0);
            else
                rig_malloc(rig, thread, site, random_below(&state, 100 + (uint64_t)tick) + 1,
                           address);
            is_live[block] = !is_live[block];
            if (!random_below(&state, 20))
                rig_malloc(rig, thread, site, block + 1, 0);
            write_something(rig->journal, &state, &bitmaps[block % COUNT_OF(bitmaps)]);
        }
        rig_tick(rig);
        timeline_add(timeline, arrlast(rig->ticks), arrlenu(arrlast(rig->ticks)));
    }
}

/* Blind to the order of objects, since merging may reorder failures and refusals. */
static uint64_t fingerprint(char *json)
{
    uint64_t sum = 0;

    for (char *rest, *piece = strtok_r(json, "{}", &rest); piece;
         piece = strtok_r(NULL, "{}", &rest))
        sum += stbds_hash_string(piece, 1);
    free(json);
    return sum;
}

Test(flight, a_thinned_timeline_is_exact_at_each_moment_that_it_keeps)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct rig *rig = rig_new(ARCH_X86_64);
        struct model *whole = model_new(), *thinned = model_new();
        struct timeline timeline = {0};
        size_t next = 0, with_details = 0;

        live_a_life(rig, seed, &timeline);
        cr_assert_eq(arrlen(timeline.moments), TIMELINE_MOMENTS);
        array_for_each (moment, timeline.moments) {
            cr_assert(model_apply(thinned, moment->records, moment->size), "seed %lu", seed);
            for (; whole->tick.time < moment->time; next++)
                model_apply(whole, rig->ticks[next], arrlenu(rig->ticks[next]));
            struct figures expected = figures_of(&whole->processes[1]),
                           found = figures_of(&thinned->processes[1]);
            cr_assert_arr_eq(&found, &expected, sizeof(found), "seed %lu", seed);
            cr_assert_eq(fingerprint(report_of(thinned, true)), fingerprint(report_of(whole, true)),
                         "seed %lu", seed);
            with_details += moment->has_details;
        }
        cr_assert_eq(next, TICKS);
        cr_assert_leq(with_details, 12);
        cr_assert_eq(fingerprint(report_of(thinned, false)), fingerprint(report_of(whole, false)),
                     "seed %lu", seed);
        model_free(whole);
        model_free(thinned);
        timeline_clear(&timeline);
        rig_free(rig);
    }
}

Test(flight, a_leak_of_eight_hours_is_still_drawn_eight_hours_after_it_stopped)
{
    const uint64_t hour = 3600 * NS_PER_SECOND;
    struct journal *journal = journal_new(0, 1);
    struct timeline timeline = {0};
    struct story story = {0};
    uint8_t *records = NULL;
    size_t during = 0;

    JOURNAL_WRITE(journal, RECORD_PROCESS, ((struct process_record){.id = 1, .bits = 32}),
                  "leaker");
    for (uint64_t time = 0; time <= 16 * hour; time += 2 * NS_PER_SECOND) {
        write_space(journal,
                    (time < 8 * hour ? time : 8 * hour) / 10000 + time / NS_PER_SECOND % 4);
        records = journal_take_tick(journal, time);
        timeline_add(&timeline, records, arrlenu(records));
        arrfree(records);
    }
    cr_expect_lt(timeline.size, 16 * KIB);
    timeline_append(&timeline, &records);
    story_begin(&story, records, 1);
    story_advance(&story, UINT64_MAX);
    array_for_each (point, story.history) {
        during += point->time < 8 * hour;
        cr_assert(point->time >= 8 * hour ||
                  point->figures.value[FIGURE_USED] - point->time / 10000 < 4);
    }
    cr_expect_geq(during, 25);
    story_clear(&story);
    arrfree(records);
    timeline_clear(&timeline);
    journal_free(journal);
}

/* Follows an amount twice a second, and returns the changes of risk as "warning@12 ok@80". */
static const char *changes_over(enum subject subject, double (*amount_at)(double), int seconds,
                                uint64_t limit)
{
    static char text[256];
    struct growth growth = {
        .journal = journal_new(0, 1), .process = 1, .shortest_ns = DEFAULT_GROWTH_TIME_NS};
    char *out = text;

    *out = '\0';
    for (int step = 0; step <= 2 * seconds; step++) {
        uint64_t time = (uint64_t)step * NS_PER_SECOND / 2,
                 before = growth.gauges[subject].risk.risk;

        growth_read(&growth,
                    (struct growth_reading){subject, (uint64_t)amount_at(step / 2.0), limit}, time,
                    time);
        uint64_t risk = growth.gauges[subject].risk.risk;
        if (risk != before && out < text + sizeof(text) - 32)
            out += sprintf(out, "%s%s@%d", out > text ? " " : "",
                           (const char *[]){"ok", "warning", "critical"}[risk], step / 2);
    }
    growth_clear(&growth);
    journal_free(growth.journal);
    return text;
}

static double steady(double seconds)
{
    return (100 + 20 * seconds) * MIB;
}

static double for_a_minute(double seconds)
{
    return steady(fmin(seconds, 60));
}

static double start_up(double seconds)
{
    return 400 * MIB * (1 - exp(-seconds / 2));
}

static double collected(double seconds)
{
    return (200 + 10 * fmod(seconds, 7)) * MIB;
}

static double overnight(double seconds)
{
    return collected(seconds) + 4 * MIB * floor(seconds / 120);
}

static double one_a_second(double seconds)
{
    return floor(seconds);
}

Test(growth, a_leak_is_flagged_once_and_cleared_when_it_has_stopped)
{
    cr_expect_str_eq(changes_over(SUBJECT_MEMORY, steady, 600, 0), "warning@10");
    cr_expect_str_eq(changes_over(SUBJECT_MEMORY, steady, 100, 2100 * MIB),
                     "warning@10 critical@40");
    const char *found = changes_over(SUBJECT_MEMORY, for_a_minute, 600, 0);
    cr_expect(!strncmp(found, "warning@10 ok@1", 15) && strlen(found) == 17, "%s", found);
    found = changes_over(SUBJECT_DESCRIPTORS, one_a_second, 1000, 1024);
    cr_expect(!strncmp(found, "warning@", 8) && strstr(found, " critical@922"), "%s", found);
}

Test(growth, a_slow_leak_under_a_sawtooth_is_flagged_once)
{
    const char *found = changes_over(SUBJECT_MEMORY, overnight, 8 * 3600, 0);

    cr_expect(!strncmp(found, "warning@", 8) && !strchr(found, ' ') &&
                  strtol(found + 8, NULL, 10) < 2 * 3600,
              "%s", found);
}

Test(growth, starting_up_and_collecting_are_not)
{
    cr_expect_str_eq(changes_over(SUBJECT_MEMORY, start_up, 600, 0), "");
    cr_expect_str_eq(changes_over(SUBJECT_MEMORY, collected, 3600, 0), "");
}

Test(table, no_cell_is_wider_than_its_column)
{
    uint64_t state = 1;

    for (int round = 0; round < 20000; round++) {
        uint64_t size = random_next(&state) >> random_below(&state, 64);
        struct summary summary = {
            .figures = {.measured = UINT32_MAX,
                        .lower_bounds = 1U << FIGURE_BITMAPS | 1U << FIGURE_JNI_GLOBAL},
            .trend = (int64_t)size,
            .has_trend = true,
            .left_is_upper_bound = round % 2,
            .ms_left_plus_1 = size % (30 * 86400000ULL)};

        for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
            summary.figures.value[figure] = figure < FIGURE_JNI_GLOBAL ? size : size % 99999;
        for (enum column column = COLUMN_BITS; column < COLUMN_COUNT; column++) {
            int width = column_style(column, round % 4 / 2).width;
            struct label cell = table_cell(&summary, column, round % 4 / 2);

            cr_assert(!width || (int)strlen(cell.text) <= width, "%s in column %d", cell.text,
                      column);
        }
    }
}
