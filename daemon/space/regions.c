#include "space/regions.h"

#include <sys/mman.h>

#include "base/text.h"
#include "base/units.h"
#include "space/bionic_regions.h"
#include "space/span.h"

#define SMALLEST_STACK (16 * KIB)
#define LARGEST_STACK (256 * MIB)

struct classifier {
    struct snapshot *snapshot;
    struct {
        char *key;
        struct classification value;
    } *known;
};

static struct classification classify_entry(struct classifier *classifier,
                                            const struct map_entry *entry)
{
    if (!*entry->name)
        return (struct classification){REGION_OTHER, entry->protection ? LABEL_ANONYMOUS
                                                                       : "anonymous reservations"};
    struct classification classification = shget(classifier->known, entry->name);
    if (!classification.label) {
        classification = classify_mapping_name(entry->name, &classifier->snapshot->maps.names);
        shput(classifier->known, entry->name, classification);
    }
    return classification;
}

/* A program, or a library under any name, is known by its executable part. */
static void find_programs(struct classifier *classifier)
{
    array_for_each (entry, classifier->snapshot->maps.entries) {
        if (!(entry->protection & PROT_EXEC) || *entry->name != '/')
            continue;
        struct classification classification = classify_entry(classifier, entry);
        if (classification.region == REGION_OTHER && !text_starts_with(entry->name, "/dev/")) {
            classification.region = REGION_CODE;
            shput(classifier->known, entry->name, classification);
        }
    }
}

/* glibc reserves each further arena at a multiple of its size, and opens it from the start. */
static bool is_glibc_arena(const struct span *used, const struct span *rest, unsigned bits)
{
    uint64_t size = bits == 64 ? 64 * MIB : MIB;

    return is_unclassified(used, READ_WRITE) && is_unclassified(rest, PROT_NONE) &&
           used->start % size == 0 && rest->end % size == 0 && get_span_size(rest) < size;
}

/* Signal stacks count, and shadow call stacks do not: their guards belong to no other stack. */
static bool is_part_of_stack(const struct span *span)
{
    return span->region == REGION_THREAD_STACKS &&
           strcmp(span->label, LABEL_SHADOW_CALL_STACKS) != 0;
}

static bool is_stack_guard(const struct span *span)
{
    return get_span_size(span) <= MAX_GUARD_SIZE && !span->protection &&
           (is_part_of_stack(span) || is_unclassified(span, PROT_NONE));
}

static bool has_stack_size(const struct span *span)
{
    return get_span_size(span) >= SMALLEST_STACK && get_span_size(span) <= LARGEST_STACK;
}

/* What a nameless mapping's neighbours say of it, where `low` and `high` touch. */
static void read_pair(struct span *low, struct span *high, unsigned bits)
{
    bool high_is_stack =
        is_part_of_stack(high) || (is_unclassified(high, READ_WRITE) && has_stack_size(high));

    if (is_stack_guard(low) && high_is_stack) {
        if (high->is_nameless)
            classify_span(high, REGION_THREAD_STACKS, LABEL_THREAD_STACKS);
        if (low->is_nameless)
            classify_span(low, REGION_THREAD_STACKS, high->label);
    } else if (is_glibc_arena(low, high, bits)) {
        classify_span(low, REGION_NATIVE_HEAP, "glibc arenas");
        classify_span(high, REGION_NATIVE_HEAP, "glibc arenas");
    } else if (low->region == REGION_CODE && !low->is_nameless && low->protection & PROT_WRITE &&
               is_unclassified(high, READ_WRITE) && get_span_size(high) <= MIB) {
        classify_span(high, REGION_CODE, LABEL_BSS);
    }
}

static int compare_with_span(const void *address, const void *element)
{
    const struct span *span = element;

    return *(const uint64_t *)address < span->start ? -1 : *(const uint64_t *)address >= span->end;
}

static void find_stacks_in_use(struct span *spans, const struct thread_info *threads)
{
    array_for_each (thread, threads) {
        struct span *span =
            spans ? bsearch(&thread->sp, spans, arrlenu(spans), sizeof(*spans), compare_with_span)
                  : NULL;

        if (span && is_unclassified(span, READ_WRITE))
            classify_span(span, REGION_THREAD_STACKS, LABEL_THREAD_STACKS);
    }
}

/* bionic's linker leaves the gaps between a library's segments reserved, with no name. */
static void find_library_padding(struct span *spans)
{
    for (ptrdiff_t i = 1; i + 1 < arrlen(spans); i++) {
        const struct span *low = &spans[i - 1], *high = &spans[i + 1];

        if (is_unclassified(&spans[i], PROT_NONE) && low->region == REGION_CODE &&
            low->label == high->label && !low->is_nameless && low->offset <= high->offset &&
            high->offset && are_adjacent(low, &spans[i]) && are_adjacent(&spans[i], high))
            classify_span(&spans[i], REGION_CODE, LABEL_LIBRARY_PADDING);
    }
}

static void classify_by_layout(struct span *spans, const struct snapshot *snapshot)
{
    bool is_bionic = uses_bionic(&snapshot->maps);

    /* These shapes are the most specific, and their parts would pass for stacks and guards. */
    if (is_bionic && snapshot->bits == 64) {
        find_scudo_reserve(spans, &snapshot->maps);
        find_shadow_call_stacks(spans);
    }
    find_library_padding(spans);
    for (ptrdiff_t i = 1; i < arrlen(spans); i++) {
        if (spans[i - 1].end != spans[i].start)
            continue;
        read_pair(&spans[i - 1], &spans[i], snapshot->bits);
        /* ART puts a guard of its own above libc's. */
        if (i > 1 && spans[i - 2].end == spans[i - 1].start && !spans[i - 1].protection &&
            is_part_of_stack(&spans[i - 1]) && is_stack_guard(&spans[i - 2]))
            classify_span(&spans[i - 2], REGION_THREAD_STACKS, spans[i - 1].label);
    }
    find_stacks_in_use(spans, snapshot->threads);
    if (is_bionic)
        find_upper_stack_guards(spans);
}

struct span *regions_classify(struct snapshot *snapshot)
{
    struct classifier classifier = {.snapshot = snapshot};
    struct span *spans = NULL;

    find_programs(&classifier);
    array_for_each (entry, snapshot->maps.entries) {
        /* The kernel's own page, which counts against no limit. */
        if (entry->start >= 1ULL << 63)
            continue;
        struct classification classification = classify_entry(&classifier, entry);
        struct span span = {.start = entry->start,
                            .end = entry->end,
                            .offset = entry->offset,
                            .resident = entry->resident,
                            .label = classification.label,
                            .region = classification.region,
                            .protection = (uint8_t)entry->protection,
                            .is_nameless = !*entry->name};
        arrput(spans, span);
    }
    shfree(classifier.known);

    classify_by_layout(spans, snapshot);
    return spans;
}
