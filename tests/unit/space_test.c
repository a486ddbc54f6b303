#include <inttypes.h>
#include <math.h>

#include "space/cause.h"
#include "space/forecast.h"
#include "space/saved.h"
#include "support.h"

/* Returns the snapshot of the only map in `text`. */
static struct snapshot *parse_snapshot(const char *text)
{
    struct saved_input input = {.data = must_strdup(text), .size = strlen(text), .path = "test"};
    struct saved_file file;

    cr_assert_eq(saved_file_parse(&file, &input), 0);
    cr_assert(arrlen(file.maps) == 1 && !file.maps[0].error);
    struct snapshot *snapshot = file.maps[0].snapshot;
    file.maps[0].snapshot = NULL;
    saved_file_free(&file);
    free(input.data);
    return snapshot;
}

Test(regions, names_of_android_5_to_16_and_of_linux)
{
    static const struct {
        const char *name;
        enum region region;
    } cases[] = {
        {"/dev/ashmem/dalvik-main space 1 (deleted)", REGION_JAVA_HEAP},
        {"/dev/ashmem/dalvik-large object space allocation (deleted)", REGION_JAVA_HEAP},
        {"[anon:dalvik-main space (region space)]", REGION_JAVA_HEAP},
        {"[anon:dalvik-free list large object space]", REGION_JAVA_HEAP},
        {"[anon:dalvik-allocspace zygote / non moving space live-bitmap 0]", REGION_ART_METADATA},
        {"[anon:dalvik-region space live bitmap]", REGION_ART_METADATA},
        {"/dev/ashmem/dalvik-LinearAlloc (deleted)", REGION_ART_METADATA},
        {"/dev/ashmem/dalvik-jit-code-cache (deleted)", REGION_JIT_CACHE},
        {"/memfd:/jit-cache (deleted)", REGION_JIT_CACHE},
        {"/memfd:jit-zygote-cache (deleted)", REGION_JIT_CACHE},
        {"[anon_shmem:dalvik-jit-code-cache]", REGION_JIT_CACHE},
        {"/data/data/jit-lab/cache/notes", REGION_OTHER},
        {"[anon:libc_malloc]", REGION_NATIVE_HEAP},
        {"[anon:scudo:secondary]", REGION_NATIVE_HEAP},
        {"[heap]", REGION_NATIVE_HEAP},
        {"[stack:1234]", REGION_THREAD_STACKS},
        {"[anon:stack_and_tls:1234]", REGION_THREAD_STACKS},
        {"[anon:dalvik-/system/framework/boot.art]", REGION_CODE},
        {"[anon:dalvik-classes.dex extracted in memory from /data/app/base.apk]", REGION_CODE},
        {"/data/app/x/oat/arm/base.vdex", REGION_CODE},
        {"/usr/lib/libc.so.6", REGION_CODE},
        {"/dev/ashmem/bitmap (deleted)", REGION_BITMAPS},
        {"/memfd:bitmap/allocate_7_10x10_size-400_id-1_app (deleted)", REGION_BITMAPS},
        {"/dev/ashmem/CursorWindow: /data/x.db (deleted)", REGION_ASHMEM},
        {"/dev/kgsl-3d0", REGION_GRAPHICS},
        {"/dmabuf:system", REGION_GRAPHICS},
        {"[anon:libwebview reservation]", REGION_WEBVIEW},
        {"/dev/binder", REGION_OTHER},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *line = must_format("10000-20000 rw-p 0 00:00 0   %s\n", cases[i].name);
        struct snapshot *snapshot = parse_snapshot(line);

        cr_expect_eq(snapshot->spans[0].region, cases[i].region, "%s", cases[i].name);
        snapshot_free(snapshot);
        free(line);
    }
}

/* The cause in a 32-bit map of `count` mappings of `size`, `stride` apart. */
static enum cause cause_of(const char *permissions, const char *name, size_t count, uint64_t size,
                           uint64_t stride)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);

    for (uint64_t start = MIB; count--; start += stride)
        fprintf(out, "%" PRIx64 "-%" PRIx64 " %s 0 00:00 0 %s\n", start, start + size, permissions,
                name);
    fputs("ff000000-ff800000 rw-p 0 00:00 0 [stack]\n", out);
    fclose(out);
    struct snapshot *snapshot = parse_snapshot(text);
    struct room room = room_of(snapshot->spans, &snapshot->limits, arrlenu(snapshot->spans));
    struct breakdown breakdown = breakdown_of(snapshot->spans, false);
    enum cause cause =
        likely_cause(&room, &breakdown,
                     &(struct symptoms){.assessment = risk_assess(&room, &DEFAULT_THRESHOLDS)});

    breakdown_free(&breakdown);
    snapshot_free(snapshot);
    free(text);
    return cause;
}

Test(cause, each_is_named_from_one_map)
{
    cr_expect_eq(cause_of("rw-p", "[anon:stack_and_tls:5]", 3500, MIB, MIB), CAUSE_THREAD_LEAK);
    cr_expect_eq(cause_of("rw-p", "[anon:libc_malloc]", 3500, MIB, MIB), CAUSE_HEAP_LEAK);
    cr_expect_eq(cause_of("rw-p", "", 3500, MIB, MIB), CAUSE_MAPPING_LEAK);
    cr_expect_eq(cause_of("rw-p", "", 203, MIB, 20 * MIB), CAUSE_FRAGMENTATION);
    cr_expect_eq(cause_of("---p", "", 1, 3500 * MIB, 0), CAUSE_RESERVATION);
    cr_expect_eq(cause_of("r--p", "/data/plugin.dex", 350, 10 * MIB, 10 * MIB),
                 CAUSE_CODE_RELOADED);
    cr_expect_eq(cause_of("rw-p", "", 60000, 4 * KIB, 4 * KIB), CAUSE_MAPPING_COUNT);
    cr_expect_eq(cause_of("rw-p", "", 100, MIB, MIB), CAUSE_NONE);
}

static struct room room_at(double share_used)
{
    uint64_t used = (uint64_t)(share_used * 4 * GIB), left = 4 * GIB - used;

    return (struct room){.limit = 4 * GIB,
                         .used = used,
                         .largest_gap = left,
                         .largest_free = left,
                         .roomy = left,
                         .mappings = 1,
                         .max_mappings = 1000};
}

Test(risk, wavering_about_a_threshold_changes_the_level_once)
{
    struct steady_risk steady = {0};
    uint64_t now = 1, state = 0;
    int changes = 0;

    for (int i = 0; i < 5000; i++) {
        struct room room = room_at(0.74 + (double)random_below(&state, 40) / 1000);

        changes += steady_risk_update(&steady, &room, &DEFAULT_THRESHOLDS, now += 100 * NS_PER_MS);
    }
    cr_expect(changes == 1 && steady.now.risk == RISK_WARNING);

    struct room relieved = room_at(0.5);
    cr_expect_not(steady_risk_update(&steady, &relieved, &DEFAULT_THRESHOLDS, now));
    cr_expect(steady_risk_update(&steady, &relieved, &DEFAULT_THRESHOLDS, now + 6 * NS_PER_SECOND));
    cr_expect_eq(steady.now.risk, RISK_OK);
}

/* The seconds left after following `share_at` for `seconds`, or NaN. */
static double forecast_after(double (*share_at)(double), double seconds, double step)
{
    struct forecast forecast = {0};

    for (int i = 0; i * step <= seconds; i++) {
        struct room room = room_at(share_at(i * step));

        forecast_add(&forecast, (uint64_t)(i * step * NS_PER_SECOND), &room);
    }
    uint64_t left = forecast_ms_left_plus_1(&forecast);
    cr_expect(arrlen(forecast.trends[HEADROOM_BYTES].points) <= 256);
    forecast_clear(&forecast);
    return left ? (double)left / 1000 : NAN;
}

static double eight_hours_in_steps(double t)
{
    return floor(t / 60) / 480;
}
static double burst_then_slow(double t)
{
    return fmin(t, 2) * 0.15 + t / 1000;
}
static double idle_then_fast(double t)
{
    return 0.2 + fmax(t - 3600, 0) / 100;
}
static double slow_then_fast(double t)
{
    return t / 10000 + fmax(t - 1000, 0) / 100;
}
static double level_after_burst(double t)
{
    return fmin(t, 5) / 10;
}
static double saw(double t)
{
    return 0.2 + fmod(t, 7) / 20;
}
static double rising_saw(double t)
{
    return t / 1000 + fmod(t, 7) / 200;
}

static bool is_near(double found, double expected)
{
    return fabs(found / expected - 1) < 0.1;
}

Test(forecast, follows_the_present_trend)
{
    cr_expect(is_near(forecast_after(eight_hours_in_steps, 4 * 3600, 1), 4 * 3600));
    cr_expect(is_near(forecast_after(burst_then_slow, 100, 0.1), 600));
    cr_expect(is_near(forecast_after(idle_then_fast, 3620, 0.1), 60));
    cr_expect(is_near(forecast_after(slow_then_fast, 1020, 0.1), 69));
    cr_expect(is_near(forecast_after(rising_saw, 400, 0.1), 570));
}

Test(forecast, finds_none_in_a_level_or_a_sawtooth)
{
    for (int tenths = 80; tenths < 1500; tenths += 13) {
        cr_assert(isnan(forecast_after(level_after_burst, tenths / 10.0, 0.1)), "%d", tenths);
        cr_assert(isnan(forecast_after(saw, tenths / 10.0, 0.1)), "%d", tenths);
    }
}
