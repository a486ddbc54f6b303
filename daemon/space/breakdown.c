#include "space/breakdown.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "base/text.h"
#include "space/region_names.h"

struct tally {
    struct breakdown result;
    struct {
        char *key;
        size_t value; /* an index into the parts, plus one */
    } *part_of[REGION_COUNT];
    struct {
        struct piece {
            uint64_t part, offset, size, protection;
        } key;
        uint64_t value;
    } *repeats;
};

static struct part *part_of(struct tally *tally, const struct span *span)
{
    size_t place = shget(tally->part_of[span->region], span->label);

    if (!place || !tally->result.parts) {
        arrput(tally->result.parts, ((struct part){span->label, {.region = span->region}}));
        place = arrlenu(tally->result.parts);
        shput(tally->part_of[span->region], span->label, place);
    }
    return &tally->result.parts[place - 1];
}

/* A file has been loaded as often as any one piece of it is mapped. A small library has several
 * pieces that look alike, so there only the code counts. */
static void count_copy(struct tally *tally, struct part *part, const struct span *span)
{
    struct piece piece = {(uint64_t)(part - tally->result.parts), span->offset,
                          span->end - span->start, span->protection};
    bool is_dex = strstr(span->label, "dex") || text_ends_with(span->label, ".apk") ||
                  text_ends_with(span->label, ".jar");

    if (!(span->protection & PROT_EXEC) && (!is_dex || text_ends_with(span->label, ".odex")))
        return;
    uint64_t repeats = hmget(tally->repeats, piece) + 1;
    hmput(tally->repeats, piece, repeats);
    part->record.copies = MAX(part->record.copies, repeats);
}

static bool is_startup_reservation(const struct span *span)
{
    return !span->protection &&
           (!strcmp(span->label, LABEL_SCUDO_RESERVE) || !strcmp(span->label, LABEL_CFI_SHADOW));
}

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = left, *b = right;

    return COMPARE(b->record.bytes, a->record.bytes) ?: strcmp(a->label, b->label);
}

struct breakdown breakdown_of(const struct span *spans, bool has_resident)
{
    struct tally tally = {0};
    struct breakdown *result = &tally.result;
    struct part *part = NULL;

    array_for_each (span, spans) {
        struct region_record *region = &result->regions[span->region];
        uint64_t size = span->end - span->start;

        if (!part || part->label != span->label || part->record.region != span->region)
            part = part_of(&tally, span);
        part->record.bytes += size;
        part->record.mappings += 1 + span->merged_count;
        part->record.resident_plus_1 += span->resident;
        region->bytes += size;
        region->resident_plus_1 += span->resident;
        region->inaccessible += span->protection ? 0 : size;
        if (is_startup_reservation(span))
            result->startup_reservations[span->region] += size;
        else if (!span->protection)
            result->largest_reservation = MAX(result->largest_reservation, size);
        if (span->region == REGION_THREAD_STACKS)
            result->stack_mappings += 1 + span->merged_count;
        if (span->region == REGION_CODE)
            count_copy(&tally, part, span);
    }
    for (enum region region = 0; region < REGION_COUNT; region++) {
        result->regions[region].region = region;
        result->regions[region].resident_plus_1 += has_resident;
        shfree(tally.part_of[region]);
    }
    array_for_each (each, result->parts)
        each->record.resident_plus_1 += has_resident;
    hmfree(tally.repeats);
    array_sort(result->parts, compare_parts);
    return *result;
}

void breakdown_free(struct breakdown *breakdown)
{
    arrfree(breakdown->parts);
}
