#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct label format_size(uint64_t bytes)
{
    struct label label;
    const char *unit = "KMGTPE";
    double value = (double)bytes / 1024;

    for (; value >= 1023.95; unit++)
        value /= 1024;
    if (bytes < 1024)
        snprintf(label.text, sizeof(label.text), "%" PRIu64 " B", bytes);
    else
        snprintf(label.text, sizeof(label.text), "%.1f %ciB", value, *unit);
    return label;
}

struct label format_count(uint64_t count)
{
    struct label label = {0};
    char digits[21], *out = label.text;
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return label;
}

struct label format_duration(uint64_t ns)
{
    struct label label;
    unsigned long long seconds = ns / NS_PER_SECOND;

    if (seconds < 1)
        snprintf(label.text, sizeof(label.text), "%llu ms", ns / NS_PER_MS);
    else if (seconds < 120)
        snprintf(label.text, sizeof(label.text), "%.1f s", (double)ns / NS_PER_SECOND);
    else if (seconds < 3600)
        snprintf(label.text, sizeof(label.text), "%llu min %llu s", seconds / 60, seconds % 60);
    else
        snprintf(label.text, sizeof(label.text), "%llu h %llu min", seconds / 3600,
                 seconds / 60 % 60);
    return label;
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Returns what follows the digits, or NULL. */
static const char *parse_digits(const char *text, uint64_t *number)
{
    char *end;

    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !errno ? end : NULL;
}

bool parse_count(const char *text, uint64_t *count)
{
    const char *end = parse_digits(text, count);

    return end && !*end;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "KMG";
    const char *end = parse_digits(text, bytes);

    if (!end || !*end)
        return end != NULL;
    const char *unit = strchr(units, toupper((unsigned char)*end));
    /* "MiB" too, since that is what we print. */
    return unit && (!end[1] || !strcmp(end + 1, "iB")) &&
           !ckd_mul(bytes, *bytes, KIB << 10 * (unit - units));
}

bool parse_seconds(const char *text, uint64_t *ns)
{
    char *end;
    double seconds = strtod(text, &end);

    if (end == text || *end || !(seconds >= 0 && seconds < 1e9))
        return false;
    *ns = (uint64_t)(seconds * NS_PER_SECOND);
    return true;
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t boot_time_ns(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

uint64_t wall_time_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

uint64_t awake_time_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}
