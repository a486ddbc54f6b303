#include "art/throttle.h"

#include <math.h>

#include "base/units.h"

enum {
    STACKS,
    PROBES
};

/* Each burst is enough to fill both tables, so the stack behind an overflow is never shed. */
static const double calls_per_second[] = {[STACKS] = 20000, [PROBES] = 100000};
static const double burst[] = {[STACKS] = 250000, [PROBES] = 1000000};

bool throttle_count(struct throttle *throttle, uint64_t time_ns)
{
    double seconds =
        time_ns > throttle->last_ns ? (double)(time_ns - throttle->last_ns) / NS_PER_SECOND : 0;
    enum throttle_state before = throttle->state;

    throttle->last_ns = time_ns > throttle->last_ns ? time_ns : throttle->last_ns;
    for (int i = STACKS; i <= PROBES; i++)
        throttle->debt[i] =
            fmin(fmax(throttle->debt[i] - seconds * calls_per_second[i], 0), burst[i]) + 1;

    if (before == THROTTLE_OFF || throttle->debt[PROBES] > burst[PROBES])
        throttle->state = THROTTLE_OFF;
    else if (throttle->debt[STACKS] > burst[STACKS])
        throttle->state = THROTTLE_NO_STACKS;
    else if (throttle->debt[STACKS] < burst[STACKS] / 2)
        throttle->state = THROTTLE_FULL;
    return throttle->state != before;
}
