#include "ledger/ranges.h"

#include <sys/param.h>

#include "base/containers.h"

#define LEAF_SIZE 128

struct place {
    size_t leaf, index;
};

void ranges_clear(struct ranges *ranges)
{
    array_for_each (leaf, ranges->leaves)
        arrfree(*leaf);
    arrfree(ranges->leaves);
    arrfree(ranges->packed);
}

static void unpack(struct ranges *ranges)
{
    const uint8_t *at = ranges->packed, *end = at + arrlen(ranges->packed);
    struct range range = {0};
    struct record record;

    while (at < end && record_decode(&at, end, &record)) {
        const uint64_t *field = record.fields, start = range.end + field[0];

        range = (struct range){start,
                               start + field[1],
                               range.time_ns ^ field[2],
                               (uint32_t)field[3],
                               (uint8_t)field[4],
                               (uint8_t)field[5],
                               field[6]};
        if (!arrlen(ranges->leaves) || arrlen(arrlast(ranges->leaves)) == LEAF_SIZE)
            arrput(ranges->leaves, NULL);
        arrput(arrlast(ranges->leaves), range);
    }
    arrfree(ranges->packed);
}

/* That of the first range that ends after the address, or the place past the last of all. */
static struct place place_after(const struct ranges *ranges, uint64_t address)
{
    struct place place = {0};

    for (size_t high = arrlenu(ranges->leaves) - 1; place.leaf < high;) {
        size_t middle = (place.leaf + high) / 2;

        if (arrlast(ranges->leaves[middle]).end <= address)
            place.leaf = middle + 1;
        else
            high = middle;
    }
    const struct range *leaf = ranges->leaves[place.leaf];
    for (size_t high = arrlenu(leaf); place.index < high;) {
        size_t middle = (place.index + high) / 2;

        if (leaf[middle].end <= address)
            place.index = middle + 1;
        else
            high = middle;
    }
    return place;
}

static struct range *find(struct ranges *ranges, uint64_t start, uint64_t end, struct place *place)
{
    if (ranges->packed)
        unpack(ranges);
    if (!arrlen(ranges->leaves) || start >= end)
        return NULL;
    *place = place_after(ranges, start);
    struct range *leaf = ranges->leaves[place->leaf];
    return place->index < arrlenu(leaf) && leaf[place->index].start < end ? &leaf[place->index]
                                                                          : NULL;
}

const struct range *ranges_find(struct ranges *ranges, uint64_t start, uint64_t end)
{
    return find(ranges, start, end, &(struct place){0});
}

static struct range *leaf_of(const struct range *first, size_t count)
{
    struct range *leaf = NULL;

    array_append(leaf, first, count);
    return leaf;
}

static void insert(struct ranges *ranges, struct range range, uint64_t new_bytes)
{
    accounts_add(ranges->accounts, range.account, (struct amount){new_bytes, 1}, range.time_ns);
    if (!arrlen(ranges->leaves)) {
        arrput(ranges->leaves, leaf_of(&range, 1));
        return;
    }
    struct place place = place_after(ranges, range.start);
    if (arrlen(ranges->leaves[place.leaf]) >= LEAF_SIZE) {
        struct range *lower = ranges->leaves[place.leaf];

        arrins(ranges->leaves, place.leaf + 1, leaf_of(lower + LEAF_SIZE / 2, LEAF_SIZE / 2));
        ranges->leaves[place.leaf] = leaf_of(lower, LEAF_SIZE / 2);
        arrfree(lower);
        place = place_after(ranges, range.start);
    }
    arrins(ranges->leaves[place.leaf], place.index, range);
}

static void erase(struct ranges *ranges, struct place place)
{
    arrdel(ranges->leaves[place.leaf], place.index);
    if (arrlen(ranges->leaves[place.leaf]))
        return;
    arrfree(ranges->leaves[place.leaf]);
    arrdel(ranges->leaves, place.leaf);
}

void ranges_unmap(struct ranges *ranges, uint64_t start, uint64_t end)
{
    struct place place;

    for (struct range *range; (range = find(ranges, start, end, &place));) {
        struct range old = *range;
        bool is_gone = start <= old.start && end >= old.end;

        accounts_remove(ranges->accounts, old.account,
                        (struct amount){MIN(end, old.end) - MAX(start, old.start), is_gone});
        if (is_gone) {
            erase(ranges, place);
        } else if (start <= old.start) {
            range->start = end;
        } else {
            range->end = start;
            old.start = end;
            if (old.start < old.end)
                insert(ranges, old, 0);
        }
    }
}

void ranges_map(struct ranges *ranges, struct range range)
{
    if (range.start >= range.end)
        return;
    ranges_unmap(ranges, range.start, range.end);
    insert(ranges, range, range.end - range.start);
}

struct range *ranges_list(struct ranges *ranges)
{
    struct range *list = NULL;

    if (ranges->packed)
        unpack(ranges);

    array_for_each (leaf, ranges->leaves)
        array_append(list, *leaf, arrlenu(*leaf));
    return list;
}

void ranges_pack(struct ranges *ranges)
{
    struct range *list = ranges_list(ranges), last = {0};
    uint8_t *bytes = NULL;

    ranges_clear(ranges);
    array_for_each (range, list) {
        const uint64_t fields[] = {range->start - last.end,
                                   range->end - range->start,
                                   range->time_ns ^ last.time_ns,
                                   range->account,
                                   range->region,
                                   range->protection,
                                   range->is_shared};

        record_append(&bytes, 0, fields, sizeof(fields), NULL, NULL);
        last = *range;
    }
    /* A copy, which has no room to spare. */
    array_append(ranges->packed, bytes, arrlenu(bytes));
    arrfree(bytes);
    arrfree(list);
}
