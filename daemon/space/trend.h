/* How much of something is left, over time, and whether that is falling steadily. */
#pragma once

/* All zeroes is an empty history. It thins with age, so its size is bounded. */
struct trend {
    struct trend_point {
        double seconds;
        double headroom;
    } *points;
};

void trend_add(struct trend *trend, double seconds, double headroom);
void trend_clear(struct trend *trend);
/* From the first point to the last, in seconds. */
double trend_length(const struct trend *trend);
/* How fast the headroom falls, if it does so all through the last `window` seconds and to a new
 * low; else 0. */
double trend_steady_rate(const struct trend *trend, double window);
/* The rate of the longest steady window, unless a shorter one differs by half or more. */
double trend_present_rate(const struct trend *trend, double shortest_window);
