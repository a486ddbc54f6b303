#include "ledger/address_space.h"

#include <sys/param.h>

#include "ledger/refusals.h"
#include "space/describe.h"
#include "space/forecast.h"

/* A huge mapping counts towards the risk only once it has been kept this long. */
#define PROBE_LIFE_NS NS_PER_SECOND
#define JUST_NOW_NS (100 * NS_PER_MS)
#define PARTS_PER_REGION 6
/* Scudo reserves over this much at start-up in a 64-bit process, which is no growth of its heap. */
#define MIN_HEAP_RESERVE (4 * GIB)
/* A 64-bit process that is in no danger is written down less often. */
#define CALM_INTERVAL_NS NS_PER_SECOND
/* Each range adds this to the interval, so that a huge map takes no more of the drain's time. */
#define INTERVAL_PER_RANGE_NS 4000

struct address_space {
    struct journal *journal;
    uint32_t process;
    struct space_options options;
    struct mappings mappings;
    struct refusals refusals;
    struct space_sample sample; /* the latest */
    uint64_t sample_ns;
    uint64_t mapping_count;
    uint64_t first_sizes[REGION_COUNT];
    struct steady_risk risk;
    struct forecast forecast;
    uint64_t ms_left_plus_1;
    uint64_t refused_ns;

    bool has_news;
    uint64_t next_write_ns;
    bool room_is_current;
    struct room room;
    struct room settled_room; /* without what may be a probe */
};

struct address_space *address_space_new(struct journal *journal, uint32_t process,
                                        const struct space_options *options, enum row first_row)
{
    struct address_space *space = NEW(struct address_space);

    space->journal = journal;
    space->process = process;
    space->options = *options;
    space->mappings.ranges.accounts = accounts_new(journal, process, KIND_MMAP);
    space->mappings.exact = options->source == MAPPINGS_FROM_SYSCALLS;
    space->mappings.first_row = first_row;
    return space;
}

void address_space_free(struct address_space *space)
{
    if (!space)
        return;
    mappings_clear(&space->mappings);
    accounts_free(space->mappings.ranges.accounts);
    refusals_clear(&space->refusals);
    forecast_clear(&space->forecast);
    snapshot_free(space->sample.snapshot);
    free(space);
}

void address_space_deepen(struct address_space *space, enum mapping_source source)
{
    space->options.source = source;
    ranges_unmap(&space->mappings.ranges, 0, UINT64_MAX);
    space->mappings.has_snapshot = false;
}

/* A probe for how much can be had holds one huge mapping at a time. */
static const struct range *possible_probe(struct address_space *space, const struct range *ranges,
                                          uint64_t time_ns)
{
    uint32_t found_there = accounts_row(space->mappings.ranges.accounts, space->mappings.first_row);
    const struct range *latest = NULL;

    array_for_each (range, ranges) {
        if (range->end - range->start > space->options.thresholds.ordinary_size &&
            range->time_ns + PROBE_LIFE_NS > time_ns && range->account != found_there &&
            (!latest || range->time_ns > latest->time_ns))
            latest = range;
    }
    return latest;
}

static void measure(struct address_space *space, const struct range *ranges, uint64_t time_ns)
{
    const struct snapshot *snapshot = space->sample.snapshot;
    struct room_counter all = room_begin(&snapshot->limits, space->mapping_count);
    struct room_counter settled = all;
    const struct range *probe = possible_probe(space, ranges, time_ns);

    array_for_each (range, ranges) {
        room_add(&all, range->start, range->end);
        if (!probe || range->time_ns != probe->time_ns ||
            range->end - range->start <= space->options.thresholds.ordinary_size)
            room_add(&settled, range->start, range->end);
    }
    space->room = room_finish(&all);
    space->settled_room = room_finish(&settled);
    space->room_is_current = true;
}

static void measure_now(struct address_space *space, uint64_t time_ns)
{
    struct range *ranges = ranges_list(&space->mappings.ranges);

    measure(space, ranges, time_ns);
    arrfree(ranges);
}

static void announce_risk(struct address_space *space, uint64_t time_ns)
{
    struct risk_record record = {
        .process = space->process,
        .time = journal_time(space->journal, time_ns),
        .risk = space->risk.now.risk,
        .reason = space->risk.now.reason,
        .ms_left_plus_1 = space->ms_left_plus_1,
    };

    JOURNAL_WRITE(space->journal, RECORD_RISK, record, NULL);
    space->has_news = true;
    space->next_write_ns = 0;
}

static void assess(struct address_space *space, uint64_t time_ns)
{
    if (steady_risk_update(&space->risk, &space->settled_room, &space->options.thresholds, time_ns))
        announce_risk(space, time_ns);
}

void address_space_sample(struct address_space *space, struct space_sample sample, uint64_t time_ns)
{
    struct room before = space->room;
    uint64_t forecast_before = space->ms_left_plus_1;

    if (!space->sample.snapshot) {
        array_for_each (span, sample.snapshot->spans)
            space->first_sizes[span->region] += span->end - span->start;
    }
    space->has_news |= arrlen(space->mappings.changes) > 0;
    space->has_news |= !space->sample.snapshot ||
                       space->sample.snapshot->thread_count != sample.snapshot->thread_count ||
                       space->sample.snapshot->resident_plus_1 != sample.snapshot->resident_plus_1;
    snapshot_free(space->sample.snapshot);
    space->sample = sample;
    space->sample_ns = time_ns;
    space->mapping_count = arrlenu(sample.snapshot->maps.entries);
    mappings_reconcile(&space->mappings, sample.snapshot, sample.began_ns);
    measure_now(space, time_ns);

    forecast_add(&space->forecast, sample.awake_ns, &space->settled_room);
    space->ms_left_plus_1 = forecast_ms_left_plus_1(&space->forecast);
    space->has_news |= memcmp(&before, &space->room, sizeof(before)) != 0 ||
                       forecast_before != space->ms_left_plus_1;
    assess(space, time_ns);
    refusals_write(&space->refusals, space->journal, &sample.snapshot->limits, &space->room,
                   journal_time(space->journal, sample.began_ns));
}

static void note_change(struct address_space *space)
{
    space->has_news |= space->mappings.exact;
    space->room_is_current &= !space->mappings.exact;
}

static uint32_t account_of(struct address_space *space, const struct mapping_call *call)
{
    struct accounts *accounts = space->mappings.ranges.accounts;

    /* The malloc that happens to make the allocator grow is no more to blame than any other. */
    return call->by_allocator ? accounts_row(accounts, ROW_ALLOCATOR)
                              : accounts_find(accounts, call->stack, call->thread);
}

/* A thread's signal stack and shadow call stack go with its stack, to the code that started it. */
static void charge_to_thread_stack(struct address_space *space, struct range *range, uint64_t sp)
{
    const struct range *stack = mappings_find(&space->mappings, sp);

    range->region = REGION_THREAD_STACKS;
    if (stack && stack->account && stack->region != REGION_NATIVE_HEAP)
        range->account = stack->account;
}

void address_space_map(struct address_space *space, const struct mapping_call *call)
{
    struct range range = call->range;

    range.account = account_of(space, call);
    range.region = call->by_allocator ? REGION_NATIVE_HEAP : range.region;
    if (call->thread_sp)
        charge_to_thread_stack(space, &range, call->thread_sp);
    /* There is one reserve. Scudo also maps each large block with no access at first. */
    if (call->by_allocator && !range.protection && !call->replaces &&
        range.end - range.start > MIN_HEAP_RESERVE &&
        space->first_sizes[REGION_NATIVE_HEAP] <= MIN_HEAP_RESERVE)
        space->first_sizes[REGION_NATIVE_HEAP] += range.end - range.start;
    mappings_map(&space->mappings, range, call->tid, call->replaces);
    note_change(space);
}

void address_space_start_thread(struct address_space *space, const struct mapping_call *call)
{
    mappings_recharge_stack(&space->mappings, call->range.start, account_of(space, call),
                            call->range.time_ns);
    note_change(space);
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end, uint32_t tid,
                         uint64_t time_ns)
{
    mappings_unmap(&space->mappings, start, end, tid, time_ns);
    note_change(space);
}

void address_space_set_heap_end(struct address_space *space, uint64_t end, uint64_t time_ns)
{
    mappings_set_heap_end(&space->mappings, end, time_ns);
    note_change(space);
}

void address_space_refuse(struct address_space *space, const struct mapping_call *call)
{
    uint64_t size = call->range.end, time_ns = call->range.time_ns;

    if (!space->sample.snapshot)
        return;
    space->refused_ns = call->is_optional ? space->refused_ns : time_ns;
    struct refusal *refusal = refusals_count(&space->refusals, call->stack, size);
    if (!refusal->record.process) {
        if (!space->room_is_current)
            measure_now(space, time_ns);
        refusal->used = space->room.used;
        refusal->record = (struct refusal_record){
            .process = space->process,
            .time = journal_time(space->journal, time_ns),
            .stack = journal_stack(space->journal, call->stack),
            .thread = call->thread,
            .size = size,
            .count = 1,
            .largest_free = space->room.largest_gap,
            .is_estimate = !space->mappings.exact,
        };
        /* The kernel has just searched, and found none so large. */
        if (!space->mappings.exact)
            refusal->record.largest_free = MIN(refusal->record.largest_free, size - 1) & -4096ULL;
    }
    space->has_news = true;
    if (!call->is_optional && steady_risk_refuse(&space->risk, size, &space->options.thresholds))
        announce_risk(space, time_ns);
}

bool address_space_is_shared(struct address_space *space, uint64_t address)
{
    const struct range *range = mappings_find(&space->mappings, address);

    return range && range->is_shared;
}

bool address_space_has_room(struct address_space *space, uint64_t size, uint64_t time_ns)
{
    if (!space->sample.snapshot)
        return true;
    if (!space->room_is_current)
        measure_now(space, time_ns);
    return size <= space->room.largest_free &&
           (!space->refused_ns || time_ns > space->refused_ns + JUST_NOW_NS);
}

void address_space_flush(struct address_space *space, uint64_t time_ns, bool is_last)
{
    const struct snapshot *snapshot = space->sample.snapshot;

    if (!snapshot || (!is_last && (!space->has_news || time_ns < space->next_write_ns)))
        return;
    struct range *ranges = ranges_list(&space->mappings.ranges);
    measure(space, ranges, time_ns);
    assess(space, time_ns);
    if (is_last)
        refusals_write(&space->refusals, space->journal, &snapshot->limits, &space->room,
                       UINT64_MAX);
    /* Put away: only the next snapshot can say what the regions hold. */
    if (!snapshot->spans) {
        space->has_news = false;
        arrfree(ranges);
        return;
    }

    struct span *spans = mappings_spans(ranges, snapshot, space->sample_ns);
    struct description description = {
        .process = space->process,
        .flags = space->options.source == MAPPINGS_FROM_PROC ? 0 : SPACE_HAS_STACKS,
        .snapshot = snapshot,
        .spans = spans,
        .room = &space->room,
        .symptoms = {space->risk.now, space->ms_left_plus_1 != 0, space->refusals.last_without_gap,
                     space->first_sizes},
        .ms_left_plus_1 = space->ms_left_plus_1,
        .parts_per_region = PARTS_PER_REGION,
    };
    /* Together, so that at any moment of a trace the stacks add up to what is used. */
    describe_space(&space->journal->records, &description);
    if (space->options.source != MAPPINGS_FROM_PROC)
        accounts_flush(space->mappings.ranges.accounts);

    bool is_calm = snapshot->bits == 64 && !space->risk.now.risk && !space->ms_left_plus_1;
    space->next_write_ns =
        time_ns + MAX(is_calm ? CALM_INTERVAL_NS : 0, arrlenu(ranges) * INTERVAL_PER_RANGE_NS);
    space->has_news = false;
    arrfree(spans);
    arrfree(ranges);
}

void address_space_put_away(struct address_space *space, uint64_t time_ns)
{
    /* mprotect changes what a region holds with no change in room. */
    space->has_news = true;
    space->next_write_ns = 0;
    address_space_flush(space, time_ns, false);
    snapshot_drop_mappings(space->sample.snapshot);
    mappings_pack(&space->mappings);
}

bool address_space_is_unsettled(const struct address_space *space)
{
    return space->ms_left_plus_1 || space->risk.clear_since_ns || space->refusals.has_news ||
           space->room.used != space->settled_room.used;
}

size_t address_space_waiting_hints(const struct address_space *space)
{
    return arrlenu(space->mappings.changes);
}
