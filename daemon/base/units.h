/* Sizes, counts and times, as people type and read them. */
#pragma once

#include <stdint.h>

#define KIB (1ULL << 10)
#define MIB (1ULL << 20)
#define GIB (1ULL << 30)
#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

/* Returned by value, so that several fit in one printf. */
struct label {
    char text[32];
};

struct label format_size(uint64_t bytes);  /* "1.5 MiB" */
struct label format_count(uint64_t count); /* "12,345" */
struct label format_duration(uint64_t ns); /* "2.5 s", "3 min 20 s" */
const char *plural(uint64_t count);        /* "s" or "" */

bool parse_count(const char *text, uint64_t *count);
/* Takes K, M and G, which are powers of 1024. */
bool parse_size(const char *text, uint64_t *bytes);
bool parse_seconds(const char *text, uint64_t *ns);

/* The clock of every time in memtraced. It runs on through a suspend. */
uint64_t boot_time_ns(void);
uint64_t wall_time_ns(void);
/* For trends: this one stands still during a suspend. */
uint64_t awake_time_ns(void);
