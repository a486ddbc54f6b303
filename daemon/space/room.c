#include "space/room.h"

#include <sys/param.h>

#include "base/units.h"

#define STACK_GUARD_GAP MIB
#define ROOMY_GAP (32 * MIB)

static const uint64_t gap_classes[GAP_CLASSES] = {0, 64 * KIB, MIB, 8 * MIB, ROOMY_GAP, 128 * MIB};

struct room_counter room_begin(const struct limits *limits, uint64_t mappings)
{
    struct room_counter counter = {
        .limits = limits,
        .last_end = limits->lowest,
        .room = {.limit = limits_total(limits),
                 .mappings = mappings,
                 .max_mappings = limits->max_mappings},
    };

    for (size_t i = 0; i < GAP_CLASSES; i++)
        counter.room.gaps[i].at_least = gap_classes[i];
    return counter;
}

static uint64_t length(uint64_t start, uint64_t end)
{
    return end > start ? end - start : 0;
}

static void add_gap(struct room_counter *counter, uint64_t end)
{
    const struct limits *limits = counter->limits;
    struct room *room = &counter->room;
    uint64_t start = counter->last_end;

    if (end == limits->stack_start)
        end = length(STACK_GUARD_GAP, end);
    end = MIN(end, limits->top);
    uint64_t size =
        MAX(length(start, MIN(end, limits->down_from)), length(MAX(start, limits->up_from), end));
    if (!size)
        return;
    size_t class = GAP_CLASSES - 1;
    while (size < gap_classes[class])
        class--;
    room->gaps[class].count++;
    room->gaps[class].bytes += size;
    room->largest_gap = MAX(room->largest_gap, size);
    room->roomy += size >= ROOMY_GAP ? size : 0;
}

void room_add(struct room_counter *counter, uint64_t start, uint64_t end)
{
    if (start > counter->last_end)
        add_gap(counter, start);
    counter->last_end = MAX(counter->last_end, end);
    counter->room.used += end - start;
}

struct room room_finish(struct room_counter *counter)
{
    struct room *room = &counter->room;

    add_gap(counter, counter->limits->top);
    room->largest_free =
        room->mappings > room->max_mappings
            ? 0
            : MIN(room->largest_gap, length(room->used, counter->limits->rlimit & -4096ULL));
    return *room;
}

struct room room_of(const struct span *spans, const struct limits *limits, uint64_t mappings)
{
    struct room_counter counter = room_begin(limits, mappings);

    array_for_each (span, spans)
        room_add(&counter, span->start, span->end);
    return room_finish(&counter);
}
