#include "flight/timeline.h"

#include <math.h>
#include <sys/param.h>

#include "base/containers.h"
#include "base/units.h"
#include "flight/merge.h"
#include "trace/record.h"

#define MOMENTS_WITH_DETAILS 12
/* Tracing malloc makes each moment large, and then there are fewer. */
#define ROOMY_SIZE (4 * MIB)
#define FEWEST_MOMENTS 24

void timeline_clear(struct timeline *timeline)
{
    array_for_each (moment, timeline->moments)
        free(moment->records);
    arrfree(timeline->moments);
    timeline->size = 0;
}

static void store(struct timeline *timeline, struct moment *moment, const uint8_t *records,
                  size_t size)
{
    timeline->size += size - moment->size;
    free(moment->records);
    moment->records = memcpy(must_realloc(NULL, size), records, size);
    moment->size = (uint32_t)size;
}

static void append(const struct moment *moment, uint8_t **records)
{
    array_append(*records, moment->records, moment->size);
}

/* Makes the moment at `last` stand for all from `first` on. */
static void merge(struct timeline *timeline, size_t first, size_t last, bool keeps_details)
{
    struct moment *moments = timeline->moments;
    uint8_t *records = NULL;

    for (size_t i = first; i <= last; i++)
        append(&moments[i], &records);
    uint8_t *merged = records_merge(records, arrlenu(records),
                                    first ? moments[first - 1].last_item : 0, keeps_details);
    store(timeline, &moments[last], merged, arrlenu(merged));
    arrfree(merged);
    arrfree(records);
}

/* The one that leaves the smallest hole for its age, but never the first or the last. The root of
 * the age leaves the older half of a life over a quarter of the moments. Returns 0 if there are
 * no more than `most`. */
static size_t least_missed(const struct timeline *timeline, bool only_with_details, size_t most)
{
    const struct moment *moments = timeline->moments;
    size_t count = 0, before = 0, middle = 0, least = 0;
    double least_hole = INFINITY;

    for (size_t i = 0; i < arrlenu(moments); i++) {
        if (only_with_details && !moments[i].has_details)
            continue;
        double hole = (double)(moments[i].time - moments[before].time) /
                      sqrt((double)(arrlast(moments).time - moments[middle].time) + 1);
        if (++count > 2 && hole < least_hole) {
            least_hole = hole;
            least = middle;
        }
        before = middle;
        middle = i;
    }
    return count > most ? least : 0;
}

static void thin(struct timeline *timeline)
{
    size_t at;

    while ((at = least_missed(timeline, false,
                              timeline->size > ROOMY_SIZE ? FEWEST_MOMENTS : TIMELINE_MOMENTS))) {
        struct moment *dropped = &timeline->moments[at];

        merge(timeline, at, at + 1, true);
        dropped[1].has_details |= dropped->has_details && !dropped[1].has_space;
        dropped[1].has_space |= dropped->has_space;
        timeline->size -= dropped->size;
        free(dropped->records);
        arrdel(timeline->moments, at);
    }
    if ((at = least_missed(timeline, true, MOMENTS_WITH_DETAILS))) {
        merge(timeline, at, at, false);
        timeline->moments[at].has_details = false;
    }
}

void timeline_add(struct timeline *timeline, const uint8_t *records, size_t size)
{
    struct moment moment = {0};
    struct record record;

    if (timeline->moments) {
        moment.time = arrlast(timeline->moments).time;
        moment.last_item = arrlast(timeline->moments).last_item;
    }
    for (const uint8_t *at = records;
         at < records + size && record_decode(&at, records + size, &record);) {
        if (record.type == RECORD_TICK)
            moment.time = MAX(moment.time, record.tick.time);
        else if (record.type >= RECORD_BITMAP && record.type <= RECORD_GONE)
            moment.last_item = MAX(moment.last_item, record.gone.id);
        moment.has_space = moment.has_details |= record.type == RECORD_SPACE;
    }
    store(timeline, &moment, records, size);
    arrput(timeline->moments, moment);
    thin(timeline);
}

void timeline_append(const struct timeline *timeline, uint8_t **records)
{
    array_for_each (moment, timeline->moments)
        append(moment, records);
}
