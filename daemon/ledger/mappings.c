#include "ledger/mappings.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "base/units.h"
#include "space/regions.h"

/* How long a thread may be kept waiting between the kernel's work and the event for it. */
#define EVENT_DELAY_NS (100 * NS_PER_MS)
#define MAX_OVERTAKINGS 256
#define RECENT_CHANGES_SEARCHED 64

void mappings_clear(struct mappings *mappings)
{
    ranges_clear(&mappings->ranges);
    arrfree(mappings->changes);
    arrfree(mappings->overtakings);
}

static void apply(struct mappings *mappings, struct range change)
{
    if (change.account)
        ranges_map(&mappings->ranges, change);
    else
        ranges_unmap(&mappings->ranges, change.start, change.end);
}

static void note_change(struct mappings *mappings, struct range change)
{
    if (change.start >= change.end)
        return;
    arrput(mappings->changes, change);
    if (mappings->exact)
        apply(mappings, change);
}

static bool overlaps(const struct range *range, uint64_t start, uint64_t end)
{
    return range->start < end && start < range->end;
}

void mappings_map(struct mappings *mappings, struct range range, uint32_t tid, bool replaces)
{
    const struct range *old = ranges_find(&mappings->ranges, range.start, range.end);

    for (ptrdiff_t i = arrlen(mappings->overtakings) - 1; i >= 0; i--) {
        struct overtaking *earlier = &mappings->overtakings[i];

        if (earlier->range.time_ns + EVENT_DELAY_NS < range.time_ns)
            arrdel(mappings->overtakings, i);
        else if (overlaps(&earlier->range, range.start, range.end))
            *earlier = (struct overtaking){range, tid};
    }
    if (mappings->exact && !replaces && old && arrlen(mappings->overtakings) < MAX_OVERTAKINGS &&
        old->account != accounts_row(mappings->ranges.accounts, ROW_UNSEEN))
        arrput(mappings->overtakings, ((struct overtaking){range, tid}));
    note_change(mappings, range);
}

void mappings_unmap(struct mappings *mappings, uint64_t start, uint64_t end, uint32_t tid,
                    uint64_t time_ns)
{
    note_change(mappings, (struct range){.start = start, .end = end, .time_ns = time_ns});
    for (ptrdiff_t i = 0; i < arrlen(mappings->overtakings); i++) {
        struct range latest = mappings->overtakings[i].range;

        if (!overlaps(&latest, start, end) || latest.time_ns + EVENT_DELAY_NS < time_ns)
            continue;
        if (mappings->overtakings[i].tid == tid) {
            mappings->overtakings[i].range.account = 0;
            continue;
        }
        arrdel(mappings->overtakings, i);
        latest.time_ns = time_ns;
        if (latest.account)
            note_change(mappings, latest);
        return;
    }
}

void mappings_set_heap_end(struct mappings *mappings, uint64_t end, uint64_t time_ns)
{
    uint64_t old = mappings->heap_end;
    struct range change = {MIN(old, end),      MAX(old, end),          time_ns, 0,
                           REGION_NATIVE_HEAP, PROT_READ | PROT_WRITE, false};

    if (end > old)
        change.account = accounts_row(mappings->ranges.accounts, ROW_ALLOCATOR);
    if (old)
        note_change(mappings, change);
    mappings->heap_end = end;
}

const struct range *mappings_find(struct mappings *mappings, uint64_t address)
{
    size_t count = mappings->exact ? 0 : arrlenu(mappings->changes);

    for (size_t back = 1; back <= MIN(count, RECENT_CHANGES_SEARCHED); back++) {
        if (overlaps(&mappings->changes[count - back], address, address + 1))
            return &mappings->changes[count - back];
    }
    return ranges_find(&mappings->ranges, address, address + 1);
}

void mappings_recharge_stack(struct mappings *mappings, uint64_t sp, uint32_t account,
                             uint64_t time_ns)
{
    const struct range *owner = mappings_find(mappings, sp);

    if (!owner || owner->region != REGION_THREAD_STACKS)
        return;
    struct range stack = *owner;
    stack.account = account;
    stack.time_ns = time_ns;
    note_change(mappings, stack);
}

/* The changes that would make the ranges cover just what the spans do. */
static struct range *differences(const struct range *ranges, const struct span *spans,
                                 struct mappings *mappings, uint64_t time_ns)
{
    struct range *changes = NULL;
    size_t r = 0, s = 0;

    for (uint64_t at = 0; r < arrlenu(ranges) || s < arrlenu(spans);) {
        const struct range *range = r < arrlenu(ranges) ? &ranges[r] : NULL;
        const struct span *span = s < arrlenu(spans) ? &spans[s] : NULL;
        bool in_range = range && range->start <= at, in_span = span && span->start <= at;
        uint64_t next = MIN(!range     ? UINT64_MAX
                            : in_range ? range->end
                                       : range->start,
                            !span     ? UINT64_MAX
                            : in_span ? span->end
                                      : span->start);
        struct range change = {.start = at, .end = next, .time_ns = time_ns};

        if (in_span && !in_range) {
            enum row row = !mappings->has_snapshot              ? mappings->first_row
                           : span->region == REGION_NATIVE_HEAP ? ROW_ALLOCATOR
                                                                : ROW_UNSEEN;

            change.account = accounts_row(mappings->ranges.accounts, row);
            change.region =
                span->region == REGION_THREAD_STACKS ? REGION_THREAD_STACKS : REGION_OTHER;
            change.protection = span->protection;
            change.is_shared = span->region == REGION_BITMAPS || span->region == REGION_ASHMEM;
        }
        if (in_span != in_range)
            arrput(changes, change);
        at = next;
        r += range && range->end <= at;
        s += span && span->end <= at;
    }
    return changes;
}

/* Confirmed, or overtaken by a later one that was: as a stack's is by the start of its thread. */
static bool is_settled(struct mappings *mappings, const struct range *hint)
{
    const struct range *now = ranges_find(&mappings->ranges, hint->start, hint->end);

    if (!now || now->time_ns != hint->time_ns)
        return now && now->time_ns > hint->time_ns;
    return now->start == hint->start && now->end == hint->end;
}

void mappings_pack(struct mappings *mappings)
{
    struct range *changes = NULL;

    ranges_pack(&mappings->ranges);
    array_append(changes, mappings->changes, arrlenu(mappings->changes));
    arrfree(mappings->changes);
    mappings->changes = changes;
}

void mappings_reconcile(struct mappings *mappings, const struct snapshot *snapshot,
                        uint64_t began_ns)
{
    size_t kept = 0;

    if (!mappings->exact) {
        array_for_each (change, mappings->changes)
            apply(mappings, *change);
    }
    struct range *ranges = ranges_list(&mappings->ranges);
    struct range *corrections = differences(ranges, snapshot->spans, mappings, began_ns);
    array_for_each (correction, corrections)
        apply(mappings, *correction);
    arrfree(corrections);
    arrfree(ranges);

    /* The snapshot may have missed the latest changes. Exact ones are made again now, and hints get
     * another chance at the next. */
    array_for_each (change, mappings->changes) {
        if (mappings->exact && change->time_ns >= began_ns)
            apply(mappings, *change);
        else if (!mappings->exact && change->time_ns + EVENT_DELAY_NS >= began_ns &&
                 !is_settled(mappings, change))
            mappings->changes[kept++] = *change;
    }
    arrsetlen(mappings->changes, kept);

    array_for_each (entry, snapshot->maps.entries) {
        if (!mappings->has_snapshot && !strcmp(entry->name, "[heap]"))
            mappings->heap_end = entry->end;
    }
    mappings->has_snapshot = true;
}

/* Where the kernel's map has no name for a mapping, the call that made it knows better. */
static struct span span_of(const struct range *range, const struct span *seen, uint64_t start,
                           uint64_t end)
{
    static const char *const labels[REGION_COUNT] = {
        [REGION_OTHER] = "mapped since the last look",
        [REGION_NATIVE_HEAP] = "the allocator's mappings",
        [REGION_THREAD_STACKS] = LABEL_THREAD_STACKS,
    };
    struct span span = seen ? *seen : (struct span){.protection = range->protection};

    span.offset += seen && !seen->is_nameless ? start - seen->start : 0;
    span.start = start;
    span.end = end;
    if (!seen || (seen->is_nameless && range->region != REGION_OTHER)) {
        span.region = range->region;
        span.label = labels[range->region];
    }
    return span;
}

struct span *mappings_spans(const struct range *ranges, const struct snapshot *snapshot,
                            uint64_t snapshot_ns)
{
    const struct span *seen = snapshot->spans, *last = seen + arrlen(seen);
    struct span *spans = NULL;

    array_for_each (range, ranges) {
        for (uint64_t at = range->start, end; at < range->end; at = end) {
            while (seen < last && seen->end <= at)
                seen++;
            bool knows = seen < last && range->time_ns <= snapshot_ns;
            bool is_inside = knows && seen->start <= at;

            end = !knows ? range->end : MIN(range->end, is_inside ? seen->end : seen->start);
            arrput(spans, span_of(range, is_inside ? seen : NULL, at, end));
        }
    }
    return spans;
}
