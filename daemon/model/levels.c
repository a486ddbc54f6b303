#include "model/levels.h"

#include "base/containers.h"

#define SPACING_NS (2 * NS_PER_SECOND)

void levels_add(struct level **levels, struct level level)
{
    size_t count = arrlenu(*levels);

    if (count > 1 && level.time / SPACING_NS == arrlast(*levels).time / SPACING_NS)
        (void)arrpop(*levels);
    arrput(*levels, level);
    while (arrlen(*levels) > 1 && (*levels)[1].time + RECENT_NS <= level.time)
        arrdel(*levels, 0);
}

int64_t levels_change(const struct level *levels, uint64_t now)
{
    const struct level *before = levels;

    array_for_each (level, levels)
        before = level->time + RECENT_NS <= now ? level : before;
    return levels ? (int64_t)(arrlast(levels).bytes - before->bytes) : 0;
}
