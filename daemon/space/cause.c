#include "space/cause.h"

static enum region fullest_region(const struct room *room, const struct breakdown *breakdown,
                                  const uint64_t *first_sizes)
{
    uint64_t first_total = 0, best = 0;
    enum region fullest = REGION_OTHER;

    for (enum region region = 0; first_sizes && region < REGION_COUNT; region++)
        first_total += first_sizes[region];
    bool has_grown = first_sizes && room->used > first_total + first_total / 10;

    for (enum region region = 0; region < REGION_COUNT; region++) {
        uint64_t bytes = breakdown->regions[region].bytes;

        if (has_grown)
            bytes = bytes > first_sizes[region] ? bytes - first_sizes[region] : 0;
        else if (region == REGION_JAVA_HEAP)
            bytes /= 2; /* every healthy app reserves twice its heap's limit */
        else
            bytes -= breakdown->startup_reservations[region];
        fullest = bytes > best ? region : fullest;
        best = bytes > best ? bytes : best;
    }
    return fullest;
}

static bool is_code_reloaded(const struct breakdown *breakdown)
{
    uint64_t repeated = 0;

    array_for_each (part, breakdown->parts)
        repeated += part->record.copies >= MANY_COPIES ? part->record.bytes : 0;
    return repeated > breakdown->regions[REGION_CODE].bytes / 3;
}

static enum cause cause_in(enum region region, const struct breakdown *breakdown)
{
    uint64_t bytes = breakdown->regions[region].bytes - breakdown->startup_reservations[region];

    switch (region) {
    case REGION_THREAD_STACKS:
        return CAUSE_THREAD_LEAK;
    case REGION_NATIVE_HEAP:
        return CAUSE_HEAP_LEAK;
    case REGION_JAVA_HEAP:
    case REGION_WEBVIEW:
        return CAUSE_RESERVATION;
    case REGION_BITMAPS:
        return CAUSE_BITMAP_LEAK;
    case REGION_GRAPHICS:
        return CAUSE_GRAPHICS_LEAK;
    case REGION_CODE:
    case REGION_ART_METADATA:
        return is_code_reloaded(breakdown) ? CAUSE_CODE_RELOADED : CAUSE_MAPPING_LEAK;
    default:
        return breakdown->largest_reservation > bytes / 2 ? CAUSE_RESERVATION : CAUSE_MAPPING_LEAK;
    }
}

/* More lies in small gaps than is in use, or the largest gap is the trouble though much is free. */
static bool is_fragmented(const struct room *room, const struct symptoms *symptoms)
{
    uint64_t in_gaps = 0;

    for (size_t i = 0; i < GAP_CLASSES; i++)
        in_gaps += room->gaps[i].bytes;
    bool half_is_free = room_unused(room) > room->limit / 2;
    bool gap_is_short = symptoms->assessment.reason == RISK_REASON_GAP ||
                        symptoms->refused_size > room->largest_gap;

    return (half_is_free && in_gaps - room->roomy > room->used) ||
           (gap_is_short && room_unused(room) > room->limit / 4);
}

enum cause likely_cause(const struct room *room, const struct breakdown *breakdown,
                        const struct symptoms *symptoms)
{
    if (!symptoms->assessment.risk && !symptoms->is_running_out && !symptoms->refused_size)
        return CAUSE_NONE;
    /* A 64-bit process with no RLIMIT_AS can run out of nothing else. */
    if (symptoms->assessment.reason == RISK_REASON_MAPPINGS || room_unused(room) > VAST_SPACE)
        return breakdown->stack_mappings > room->mappings / 2 ? CAUSE_THREAD_LEAK
                                                              : CAUSE_MAPPING_COUNT;
    if (is_fragmented(room, symptoms))
        return CAUSE_FRAGMENTATION;
    return cause_in(fullest_region(room, breakdown, symptoms->first_sizes), breakdown);
}
