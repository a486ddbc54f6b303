#include "space/trend.h"

#include <math.h>

#include "base/containers.h"

#define MAX_POINTS 256
#define SEGMENTS 6
/* How far the rate of one segment may stray from that of the window. */
#define UNEVENNESS 4

void trend_clear(struct trend *trend)
{
    arrfree(trend->points);
}

void trend_add(struct trend *trend, double seconds, double headroom)
{
    struct trend_point *points = trend->points;

    if (arrlen(points) && seconds <= arrlast(points).seconds)
        (void)arrpop(points);
    if (arrlen(points) == MAX_POINTS) {
        /* Drop the point that leaves the smallest hole for its age. */
        size_t dropped = 1;
        double least = INFINITY;

        for (size_t i = 1; i < MAX_POINTS - 1; i++) {
            double hole =
                (points[i + 1].seconds - points[i - 1].seconds) / (seconds - points[i].seconds);

            dropped = hole < least ? i : dropped;
            least = fmin(hole, least);
        }
        arrdel(points, dropped);
    }
    arrput(trend->points, ((struct trend_point){seconds, headroom}));
}

double trend_length(const struct trend *trend)
{
    return trend->points ? arrlast(trend->points).seconds - trend->points[0].seconds : 0;
}

/* Each segment counts by its best moment, so what is given back again makes no trend. */
static double even_rate(const struct trend *trend, double window)
{
    const struct trend_point *now = &arrlast(trend->points), *best[SEGMENTS] = {0};

    array_for_each (point, trend->points) {
        double place = SEGMENTS * (1 - (now->seconds - point->seconds) / window);
        size_t segment = (size_t)fmin(fmax(place, 0), SEGMENTS - 1);

        if (place >= 0 && (!best[segment] || point->headroom >= best[segment]->headroom))
            best[segment] = point;
    }
    for (size_t i = 0; i < SEGMENTS; i++) {
        if (!best[i])
            return 0;
    }
    /* The first segment may hold a burst at start-up, so it only has to lie higher. */
    const struct trend_point *first = best[1], *last = best[SEGMENTS - 1];
    double rate = (first->headroom - last->headroom) / (last->seconds - first->seconds);
    bool is_steady =
        rate > 0 && best[0]->headroom > first->headroom && now->headroom < last->headroom;

    for (size_t i = 2; i < SEGMENTS && is_steady; i++) {
        double part =
            (best[i - 1]->headroom - best[i]->headroom) / (best[i]->seconds - best[i - 1]->seconds);

        is_steady = part > rate / UNEVENNESS && part < rate * UNEVENNESS;
    }
    return is_steady ? rate : 0;
}

double trend_steady_rate(const struct trend *trend, double window)
{
    const struct trend_point *now = &arrlast(trend->points);
    double rate = even_rate(trend, window);

    /* The rising edge of a sawtooth is even too, but has been here before. */
    for (const struct trend_point *point = trend->points;
         rate > 0 && point->seconds < now->seconds - window; point++) {
        if (point->headroom <= now->headroom + rate * window / 2)
            return 0;
    }
    return rate;
}

double trend_present_rate(const struct trend *trend, double shortest_window)
{
    double length = trend_length(trend), rate = 0;

    for (int halvings = 0; ldexp(length, -halvings) >= shortest_window; halvings++) {
        double found = trend_steady_rate(trend, ldexp(length, -halvings));

        if (found > 0 && (found > rate * 1.5 || found < rate / 1.5))
            rate = found;
    }
    return rate;
}
