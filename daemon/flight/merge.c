#include "flight/merge.h"

#include <sys/param.h>

#include "base/containers.h"
#include "trace/record.h"

struct entry {
    struct record record;
    bool is_dropped;
};

/* What has been met so far, going back from the last record. */
struct later {
    uint64_t last_old_item;
    bool keeps_details;
    bool has_type[RECORD_TYPE_COUNT];
    bool has_peak[KIND_COUNT];
    struct place {
        struct key {
            uint64_t type, first, second;
        } key;
        struct record *value;
    } *sums, *counts;
};

/* The later record with this key, or NULL if this one is the last. */
static struct record *successor(struct place **places, struct key key, struct record *record)
{
    struct record *found = hmget(*places, key);

    if (!found)
        hmput(*places, key, record);
    return found;
}

static bool adds_into_later(struct later *later, struct record *record)
{
    struct record *sum;

    if (record->type == RECORD_COUNTS) {
        if (!(sum = successor(&later->counts, (struct key){0, record->counts.account, 0}, record)))
            return false;
        sum->counts.allocs += record->counts.allocs;
        sum->counts.allocated_bytes += record->counts.allocated_bytes;
        sum->counts.frees += record->counts.frees;
        sum->counts.freed_bytes += record->counts.freed_bytes;
        sum->counts.stack_peak_bytes =
            MAX(sum->counts.stack_peak_bytes, record->counts.stack_peak_bytes);
    } else if (record->type == RECORD_FAILURE) {
        struct key key = {RECORD_FAILURE, record->failure.account, record->failure.reason};

        if (!(sum = successor(&later->sums, key, record)))
            return false;
        sum->failure.count += record->failure.count;
        sum->failure.largest_size = MAX(sum->failure.largest_size, record->failure.largest_size);
    } else {
        struct key key = {RECORD_REFUSAL, record->refusal.stack, record->refusal.size};

        if (!(sum = successor(&later->sums, key, record)))
            return false;
        sum->refusal.count += record->refusal.count;
    }
    return true;
}

/* A peak's shares are the balances at its place, so no count moves past one that is kept. */
static bool drops_peak(struct later *later, struct entry *entry, const struct entry *end)
{
    bool *has_peak = &later->has_peak[entry->record.peak.kind % KIND_COUNT];

    if (!*has_peak) {
        *has_peak = true;
        hmfree(later->counts);
        return false;
    }
    while (++entry < end && entry->record.type == RECORD_PEAK_SHARE)
        entry->is_dropped = true;
    return true;
}

static bool drops(struct later *later, struct entry *entry, const struct entry *end)
{
    struct record *record = &entry->record;

    switch (record->type) {
    case RECORD_PART:
    case RECORD_GAPS:
    case RECORD_THREAD_GROUP:
        return later->has_type[RECORD_SPACE] || !later->keeps_details;
    case RECORD_SPACE:
        record->text[0] = later->keeps_details ? record->text[0] : "";
        return later->has_type[RECORD_SPACE];
    case RECORD_REGION:
        return later->has_type[RECORD_SPACE];
    case RECORD_TICK:
    case RECORD_PROCESS:
    case RECORD_RUNTIME:
    case RECORD_COLLECTION:
    case RECORD_VITALS:
    case RECORD_OUTLOOK:
        return later->has_type[record->type];
    case RECORD_COUNTS:
    case RECORD_FAILURE:
    case RECORD_REFUSAL:
        return adds_into_later(later, record);
    case RECORD_PEAK:
        return drops_peak(later, entry, end);
    case RECORD_BITMAP ... RECORD_GONE:
        return successor(&later->sums, (struct key){RECORD_GONE, record->gone.id, 0}, record) ||
               (record->type == RECORD_GONE && record->gone.id > later->last_old_item);
    default:
        return false;
    }
}

static void append(uint8_t **bytes, const struct record *record)
{
    bool has_second = *record->text[1];

    record_append(bytes, record->type, record->fields, sizeof(record->fields),
                  *record->text[0] || has_second ? record->text[0] : NULL,
                  has_second ? record->text[1] : NULL);
}

uint8_t *records_merge(const uint8_t *records, size_t size, uint64_t last_old_item,
                       bool keeps_details)
{
    struct later later = {.last_old_item = last_old_item, .keeps_details = keeps_details};
    struct entry *entries = NULL, entry = {0};
    uint8_t *merged = NULL;

    for (const uint8_t *at = records;
         at < records + size && record_decode(&at, records + size, &entry.record);)
        arrput(entries, entry);
    for (ptrdiff_t i = arrlen(entries) - 1; i >= 0; i--) {
        enum record_type type = entries[i].record.type;

        entries[i].is_dropped = drops(&later, &entries[i], entries + arrlen(entries));
        if (type < RECORD_TYPE_COUNT)
            later.has_type[type] = true;
    }
    /* The tick and the process lead, since the rest is of that time and refers to that process. */
    for (int is_leading = 1; is_leading >= 0; is_leading--) {
        array_for_each (each, entries) {
            enum record_type type = each->record.type;

            if (!each->is_dropped && is_leading == (type == RECORD_TICK || type == RECORD_PROCESS))
                append(&merged, &each->record);
        }
    }
    hmfree(later.sums);
    hmfree(later.counts);
    arrfree(entries);
    return merged;
}
