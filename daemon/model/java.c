#include "model/java.h"

#include "base/containers.h"
#include "space/risk.h"

#define BITMAP_MEASURES                                                                      \
    (MEASURE_ARRAYS | MEASURE_JAVA_PIXELS | MEASURE_SHARED_PIXELS | MEASURE_NATIVE_BITMAPS | \
     MEASURE_BITMAP_RELEASE)

static int oldest_first(const void *left, const void *right)
{
    return COMPARE((*(const struct record *const *)left)->gone.id,
                   (*(const struct record *const *)right)->gone.id);
}

static int compare_shapes(const struct bitmap_record *a, const struct bitmap_record *b)
{
    return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->stack, b->stack) ?: COMPARE(a->storage, b->storage) ?: COMPARE(a->width, b->width);
}

static int largest_first(const void *left, const void *right)
{
    return compare_shapes(&(*(const struct record *const *)left)->bitmap,
                          &(*(const struct record *const *)right)->bitmap)
               ?: oldest_first(left, right);
}

static int most_bytes_first(const void *left, const void *right)
{
    const struct bitmap_group *a = left, *b = right;

    return COMPARE(b->count * b->example->bytes, a->count * a->example->bytes)
               ?: COMPARE(a->example->id, b->example->id);
}

static void add_up_bitmaps(struct java_summary *summary)
{
    array_sort(summary->bitmaps, largest_first);
    array_for_each (record, summary->bitmaps) {
        const struct bitmap_record *bitmap = &(*record)->bitmap;

        amount_add(&summary->stored[bitmap->storage], (struct amount){bitmap->bytes, 1});
        summary->is_measured[bitmap->storage] = true;
        if (summary->groups && !compare_shapes(arrlast(summary->groups).example, bitmap))
            arrlast(summary->groups).count++;
        else
            arrput(summary->groups, ((struct bitmap_group){bitmap, 1}));
    }
    array_sort(summary->groups, most_bytes_first);
}

struct java_summary java_outline_of(const struct model_process *process)
{
    struct record *collections = process->kept[KEPT_COLLECTIONS];
    struct java_summary summary = {
        .runtime = process->kept[KEPT_RUNTIME] ? &process->kept[KEPT_RUNTIME]->runtime : NULL,
        .last_collection = collections ? &arrlast(collections).collection : NULL,
    };

    bool is_modern = java_measures(&summary, MEASURE_NATIVE_BITMAPS) &&
                     java_measures(&summary, MEASURE_BITMAP_RELEASE);
    bool sees_arrays =
        java_measures(&summary, MEASURE_ARRAYS) &&
        (summary.runtime->assumes_pixels || java_measures(&summary, MEASURE_JAVA_PIXELS));
    /* With sizes unknown, a storage that seems empty may not be. */
    bool is_sure = !process->unsized_bitmaps;
    summary.is_measured[STORAGE_JAVA] = is_modern || sees_arrays;
    summary.is_measured[STORAGE_NATIVE] = is_sure && (is_modern || sees_arrays);
    summary.is_measured[STORAGE_SHARED] =
        is_sure && (is_modern || java_measures(&summary, MEASURE_SHARED_PIXELS));
    summary.is_measured[STORAGE_HARDWARE] = is_sure && is_modern;
    summary.has_bitmaps =
        is_modern || sees_arrays || java_measures(&summary, MEASURE_SHARED_PIXELS);
    summary.bitmaps_are_lower_bound = !is_sure || java_is_late(&summary, BITMAP_MEASURES);
    return summary;
}

struct java_summary java_summary_of(const struct model_process *process)
{
    struct java_summary summary = java_outline_of(process);

    map_for_each (item, process->items) {
        const struct record ***list = item->value.type == RECORD_BITMAP ? &summary.bitmaps
                                      : item->value.type == RECORD_DEX  ? &summary.dex_files
                                                                        : &summary.errors;

        arrput(*list, &item->value);
    }
    array_sort(summary.dex_files, oldest_first);
    array_sort(summary.errors, oldest_first);
    add_up_bitmaps(&summary);
    return summary;
}

void java_summary_free(struct java_summary *summary)
{
    arrfree(summary->bitmaps);
    arrfree(summary->groups);
    arrfree(summary->dex_files);
    arrfree(summary->errors);
}

struct reference_count java_references(const struct model_process *process, enum kind kind)
{
    struct java_summary java = java_outline_of(process);
    enum measure counted = kind == KIND_JNI_WEAK ? MEASURE_WEAK_COUNT : MEASURE_GLOBAL_COUNT;
    struct reference_count references = {
        .count = totals_live(&process->books[kind].totals).count,
        .is_measured = java_measures(&java, MEASURE_REFERENCES | counted),
        .is_lower_bound = java_is_late(&java, MEASURE_REFERENCES | counted),
        .knows_only_creators = java_measures(&java, counted),
    };

    if (references.knows_only_creators)
        references.count =
            kind == KIND_JNI_WEAK ? java.runtime->weak_count : java.runtime->global_count;
    return references;
}

struct relief java_relief(const struct java_summary *summary, const struct model_process *process)
{
    const struct collection_record *heap = summary->last_collection;
    const struct space_record *space = model_space(process);
    uint64_t pixels = summary->stored[STORAGE_JAVA].bytes;

    if (!heap || !space || !summary->bitmaps ||
        heap->used * 100 < heap->limit * JAVA_HEAP_FULL_PERCENT || pixels < heap->used / 4)
        return (struct relief){0};
    return (struct relief){pixels,
                           space->used + pixels <= space->limit / 100 * WARNING_USE_PERCENT &&
                               summary->bitmaps[0]->bitmap.bytes <= space->largest_free};
}
