#include "hprof/index.h"

#include <sys/param.h>

#define ZONES 1024
#define OBJECTS_PER_BUCKET 4

/* A heap's spaces lie far apart, so each zone of the ids has buckets as fine as it needs. */
struct id_index {
    uint64_t lowest;
    unsigned zone_shift;
    struct zone {
        uint32_t first_bucket;
        unsigned shift;
    } zones[ZONES];
    uint32_t bucket_count;
    uint32_t *starts; /* of each bucket, in the next two */
    uint64_t *ids;
    uint32_t *objects;
};

static uint64_t zone_of(const struct id_index *index, uint64_t id)
{
    return (id - index->lowest) >> index->zone_shift;
}

static uint32_t bucket_of(const struct id_index *index, uint64_t id)
{
    struct zone zone = index->zones[zone_of(index, id)];
    uint64_t within = (id - index->lowest) & ((1ULL << index->zone_shift) - 1);

    return zone.first_bucket + (uint32_t)(within >> zone.shift);
}

static void plan_buckets(struct id_index *index, const uint64_t *ids, uint32_t count)
{
    uint32_t counts[ZONES] = {0};
    uint64_t highest = 0;

    index->lowest = UINT64_MAX;
    for (uint32_t i = 0; i < count; i++) {
        index->lowest = MIN(index->lowest, ids[i]);
        highest = MAX(highest, ids[i]);
    }
    while (zone_of(index, highest) >= ZONES)
        index->zone_shift++;
    for (uint32_t i = 0; i < count; i++)
        counts[zone_of(index, ids[i])]++;
    for (int i = 0; i < ZONES; i++) {
        unsigned bits = 0;

        while (bits < index->zone_shift && counts[i] >> bits > OBJECTS_PER_BUCKET)
            bits++;
        index->zones[i] = (struct zone){index->bucket_count, index->zone_shift - bits};
        index->bucket_count += 1U << bits;
    }
}

static int lower_id_first(const void *a, const void *b, void *ids)
{
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;

    return COMPARE(((uint64_t *)ids)[first], ((uint64_t *)ids)[second]) ?: COMPARE(first, second);
}

static void sort_bucket(uint32_t *objects, uint32_t count, uint64_t *ids)
{
    uint32_t sorted = 1;

    while (sorted < count && ids[objects[sorted - 1]] < ids[objects[sorted]])
        sorted++;
    if (sorted < count)
        qsort_r(objects, count, sizeof(*objects), lower_id_first, ids);
}

void dump_make_index(struct dump *dump, uint64_t *ids)
{
    struct id_index *index = dump->index = NEW(struct id_index);

    plan_buckets(index, ids, dump->count);
    uint32_t *starts = index->starts = column_new(index->bucket_count + 1, sizeof(*starts));
    index->objects = column_new(dump->count, sizeof(*index->objects));
    index->ids = column_new(dump->count, sizeof(*index->ids));
    for (uint32_t i = 0; i < dump->count; i++)
        starts[bucket_of(index, ids[i])]++;
    for (uint32_t i = 0; i < index->bucket_count; i++)
        starts[i + 1] += starts[i];
    for (uint32_t i = dump->count; i--;)
        index->objects[--starts[bucket_of(index, ids[i])]] = i;
    for (uint32_t i = 0; i < index->bucket_count; i++)
        sort_bucket(index->objects + starts[i], starts[i + 1] - starts[i], ids);
    for (uint32_t i = 0; i < dump->count; i++) {
        index->ids[i] = ids[index->objects[i]];
        if (i && index->ids[i] == index->ids[i - 1])
            dump_damaged(dump, dump->objects[index->objects[i]].offset,
                         "an object has another's id");
    }
    free(ids);
    array_for_each (root, dump->roots)
        root->object = dump_find(dump, root->id);
}

void dump_drop_index(struct dump *dump)
{
    if (!dump->index)
        return;
    free(dump->index->starts);
    free(dump->index->ids);
    free(dump->index->objects);
    free(dump->index);
    dump->index = NULL;
}

uint32_t dump_find(const struct dump *dump, uint64_t id)
{
    const struct id_index *index = dump->index;

    if (!id || zone_of(index, id) >= ZONES)
        return NO_OBJECT;
    const uint32_t *bucket = &index->starts[bucket_of(index, id)];
    uint32_t first = bucket[0], count = bucket[1] - first;

    __builtin_prefetch(&index->objects[first]);
    while (count > 1) {
        uint32_t half = count / 2;

        first += index->ids[first + half] <= id ? half : 0;
        count -= half;
    }
    return count && index->ids[first] == id ? index->objects[first] : NO_OBJECT;
}
