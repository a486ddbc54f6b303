#include "space/describe.h"

#include "base/text.h"
#include "space/picture.h"

#define COMMONEST_THREAD_NAMES 8

struct thread_group {
    char *key;
    uint64_t value;
};

static int compare_groups(const void *left, const void *right)
{
    const struct thread_group *a = left, *b = right;

    return COMPARE(b->value, a->value) ?: strcmp(a->key, b->key);
}

static void describe_threads(uint8_t **records, const struct description *description)
{
    struct thread_group *groups = NULL, *sorted = NULL;
    char pattern[THREAD_NAME_SIZE];

    sh_new_arena(groups);
    array_for_each (thread, description->snapshot->threads) {
        text_without_numbers(thread->name, pattern);
        uint64_t count = shget(groups, pattern) + 1;
        shput(groups, pattern, count);
    }
    map_for_each (group, groups)
        arrput(sorted, *group);
    array_sort(sorted, compare_groups);
    for (size_t i = 0; i < arrlenu(sorted) && i < COMMONEST_THREAD_NAMES; i++) {
        struct thread_group_record record = {description->process, sorted[i].value};

        RECORD_APPEND(records, RECORD_THREAD_GROUP, record, sorted[i].key);
    }
    arrfree(sorted);
    shfree(groups);
}

static void describe_regions(uint8_t **records, const struct description *description,
                             struct breakdown *breakdown)
{
    size_t written[REGION_COUNT] = {0};

    for (enum region region = 0; region < REGION_COUNT; region++) {
        breakdown->regions[region].process = description->process;
        if (breakdown->regions[region].bytes)
            RECORD_APPEND(records, RECORD_REGION, breakdown->regions[region], NULL);
    }
    array_for_each (part, breakdown->parts) {
        part->record.process = description->process;
        if (written[part->record.region]++ < description->parts_per_region ||
            part->record.copies >= MANY_COPIES)
            RECORD_APPEND(records, RECORD_PART, part->record, part->label);
    }
}

/* Returns CAUSE_NONE where what the map lacks would give the same picture as the likely cause. */
static enum cause find_supported_cause(const struct description *description,
                                       const struct breakdown *breakdown)
{
    enum cause cause = likely_cause(description->room, breakdown, &description->symptoms);

    if (cause == CAUSE_FRAGMENTATION && description->may_lack_mappings)
        return CAUSE_NONE;
    /* Nameless thread stacks are recognized by their addresses. */
    if ((cause == CAUSE_MAPPING_LEAK || cause == CAUSE_MAPPING_COUNT) &&
        description->snapshot->has_no_addresses)
        return CAUSE_NONE;
    return cause;
}

void describe_space(uint8_t **records, const struct description *description)
{
    const struct snapshot *snapshot = description->snapshot;
    const struct room *room = description->room;
    struct breakdown breakdown = breakdown_of(description->spans, snapshot->maps.has_resident);
    char picture[PICTURE_CELLS + 1] = "";
    struct space_record space = {
        .process = description->process,
        .flags = description->flags,
        .top = snapshot->limits.top,
        .limit = room->limit,
        .used = room->used,
        .largest_free = room->largest_free,
        .mappings = room->mappings,
        .max_mappings = room->max_mappings,
        .threads = snapshot->thread_count,
        .resident_plus_1 = snapshot->resident_plus_1,
        .risk = description->symptoms.assessment.risk,
        .reason = description->symptoms.assessment.reason,
        .ms_left_plus_1 = description->ms_left_plus_1,
        .cause = find_supported_cause(description, &breakdown),
    };

    if (!snapshot->has_no_addresses)
        picture_draw(picture, description->spans, snapshot->limits.top);
    RECORD_APPEND(records, RECORD_SPACE, space, picture);
    describe_regions(records, description, &breakdown);
    for (size_t i = 0; i < GAP_CLASSES && !snapshot->has_no_addresses; i++) {
        struct gaps_record gaps = room->gaps[i];

        gaps.process = description->process;
        RECORD_APPEND(records, RECORD_GAPS, gaps, NULL);
    }
    describe_threads(records, description);
    breakdown_free(&breakdown);
}
