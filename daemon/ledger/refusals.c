#include "ledger/refusals.h"

#include <sys/param.h>

/* A call that splits a mapping needs room for a few more. */
#define MAPPING_COUNT_SLACK 8

struct refusal *refusals_count(struct refusals *refusals, uint32_t stack, uint64_t size)
{
    struct refusal_key key = {stack, size};

    if (hmgeti(refusals->list, key) < 0 && hmlen(refusals->list) >= MAX_DISTINCT_REFUSALS)
        key.size = 0;
    if (hmgeti(refusals->list, key) < 0)
        hmputs(refusals->list, (struct refusal){.key = key});
    struct refusal *refusal = hmgetp(refusals->list, key);
    refusal->record.count++;
    refusals->has_news = true;
    return refusal;
}

static void explain(struct refusal *refusal, const struct limits *limits, const struct room *room)
{
    struct refusal_record *record = &refusal->record;

    /* Without exact events, the look just after is the best there is of that moment. */
    if (record->is_estimate && room->largest_gap < record->size) {
        record->largest_free = room->largest_gap;
        refusal->used = room->used;
    }
    uint64_t limit = limits_total(limits);
    record->free = limit > refusal->used ? limit - refusal->used : 0;
    if (record->is_estimate || record->size > record->largest_free)
        record->reason = REFUSAL_NO_GAP;
    else if (record->size > record->free)
        record->reason = REFUSAL_RLIMIT;
    else if (room->mappings + MAPPING_COUNT_SLACK >= room->max_mappings)
        record->reason = REFUSAL_MAPPING_COUNT;
    record->largest_free = MIN(record->largest_free, record->free);
    refusal->is_explained = true;
}

void refusals_write(struct refusals *refusals, struct journal *journal, const struct limits *limits,
                    const struct room *room, uint64_t as_of)
{
    if (!refusals->has_news)
        return;
    refusals->has_news = false;
    map_for_each (refusal, refusals->list) {
        struct refusal_record *record = &refusal->record;

        refusals->has_news |= record->time > as_of;
        if (!record->count || record->time > as_of)
            continue;
        if (!refusal->is_explained)
            explain(refusal, limits, room);
        if (record->reason == REFUSAL_NO_GAP && record->size <= record->free / 2)
            refusals->last_without_gap = record->size;
        record->size = refusal->key.size;
        JOURNAL_WRITE(journal, RECORD_REFUSAL, *record, NULL);
        record->count = 0;
    }
}

void refusals_clear(struct refusals *refusals)
{
    hmfree(refusals->list);
}
