#include "space/bionic_regions.h"

#include "base/text.h"
#include "space/region_names.h"
#include "space/span.h"

static constexpr uint64_t SHADOW_STACK_RESERVATION_SIZE = 16 * MIB;
static constexpr uint64_t SCUDO_REGION_SIZE = 256 * MIB;
/* Scudo starts each region up to 16 pages late, and a page has up to 16 KiB. */
static constexpr uint64_t SCUDO_MAX_REGION_OFFSET = 256 * KIB;

bool uses_bionic(const struct maps *maps)
{
    array_for_each (entry, maps->entries) {
        if (!strcmp(entry->name, "[anon:thread signal stack]"))
            return true;
        if (!(entry->protection & PROT_EXEC))
            continue;
        const char *file_name = text_base_name(entry->name);
        if (!strcmp(file_name, "linker") || !strcmp(file_name, "linker64"))
            return true;
    }
    return false;
}

/* Returns the span that touches spans[index] in `direction`, which is -1 or 1, or NULL. */
static struct span *get_neighbor(struct span *spans, ptrdiff_t index, int direction)
{
    ptrdiff_t low_index = direction < 0 ? index - 1 : index;

    if (low_index < 0 || low_index + 1 >= arrlen(spans) ||
        !are_adjacent(&spans[low_index], &spans[low_index + 1]))
        return NULL;
    return &spans[index + direction];
}

static bool has_anonymous_names(const struct maps *maps)
{
    array_for_each (entry, maps->entries) {
        if (text_starts_with(entry->name, "[anon:"))
            return true;
    }
    return false;
}

/* The used start of a size class's region, followed by the rest of it and any unused regions. */
static bool has_scudo_region_layout(const struct span *used, const struct span *rest)
{
    if (!rest || !is_unclassified(used, READ_WRITE) || !is_unclassified(rest, PROT_NONE))
        return false;
    uint64_t padded_size = rest->end - used->start + SCUDO_MAX_REGION_OFFSET;
    return padded_size >= SCUDO_REGION_SIZE &&
           padded_size % SCUDO_REGION_SIZE <= 2 * SCUDO_MAX_REGION_OFFSET;
}

/* Up to Android 13 only the used parts of the reserve have a name. A kernel without
 * CONFIG_ANON_VMA_NAME, as under Android in a container, shows no name at all. */
void find_scudo_reserve(struct span *spans, const struct maps *maps)
{
    bool has_names = has_anonymous_names(maps);

    for (ptrdiff_t i = 0; i < arrlen(spans); i++) {
        if (!has_names && has_scudo_region_layout(&spans[i], get_neighbor(spans, i, 1)))
            classify_span(&spans[i], REGION_NATIVE_HEAP, LABEL_SCUDO_PRIMARY);
        if (spans[i].region != REGION_NATIVE_HEAP ||
            strcmp(spans[i].label, LABEL_SCUDO_PRIMARY) != 0)
            continue;
        for (int direction = -1; direction <= 1; direction += 2) {
            struct span *neighbor = get_neighbor(spans, i, direction);

            if (neighbor && is_unclassified(neighbor, PROT_NONE))
                classify_span(neighbor, REGION_NATIVE_HEAP, LABEL_SCUDO_RESERVE);
        }
    }
}

/* It has 8 KiB up to Android 14 and 16 KiB from 15, and is aligned to its size. */
static bool has_shadow_stack_layout(const struct span *span)
{
    uint64_t size = get_span_size(span);

    return is_unclassified(span, READ_WRITE) && (size == 8 * KIB || size == 16 * KIB) &&
           span->start % size == 0;
}

/* Returns 0 unless `span` may be part of a shadow call stack's reservation. */
static uint64_t get_shadow_guard_size(const struct span *span)
{
    if (!span || !span->is_nameless || span->protection)
        return 0;
    return get_span_size(span);
}

/* From Android 10, each arm64 or riscv64 thread reserves 16 MiB and makes a random slot of it
 * writable. The kernel merges the guards of adjacent reservations, so that one guard has up to
 * 32 MiB. A larger one is mostly another owner's reservation, and is left alone. */
void find_shadow_call_stacks(struct span *spans)
{
    for (ptrdiff_t i = 0; i < arrlen(spans); i++) {
        if (!has_shadow_stack_layout(&spans[i]))
            continue;
        struct span *guards[] = {get_neighbor(spans, i, -1), get_neighbor(spans, i, 1)};
        uint64_t lower_size = get_shadow_guard_size(guards[0]);
        uint64_t upper_size = get_shadow_guard_size(guards[1]);

        if (!upper_size ||
            lower_size + get_span_size(&spans[i]) + upper_size < SHADOW_STACK_RESERVATION_SIZE)
            continue;
        classify_span(&spans[i], REGION_THREAD_STACKS, LABEL_SHADOW_CALL_STACKS);
        for (size_t side = 0; side < COUNT_OF(guards); side++) {
            struct span *guard = guards[side];

            if (guard && is_unclassified(guard, PROT_NONE) &&
                get_span_size(guard) <= 2 * SHADOW_STACK_RESERVATION_SIZE)
                classify_span(guard, REGION_THREAD_STACKS, LABEL_SHADOW_CALL_STACKS);
        }
    }
}

/* From Android 10, a thread's mapping ends with a second guard, above its static TLS. */
void find_upper_stack_guards(struct span *spans)
{
    for (ptrdiff_t i = 0; i < arrlen(spans); i++) {
        if (spans[i].region != REGION_THREAD_STACKS || !spans[i].protection)
            continue;
        struct span *guard = get_neighbor(spans, i, 1);
        if (guard && is_unclassified(guard, PROT_NONE) && get_span_size(guard) <= MAX_GUARD_SIZE)
            classify_span(guard, REGION_THREAD_STACKS, LABEL_THREAD_STACKS);
    }
}
