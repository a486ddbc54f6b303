#include "view/java_json.h"

#include "base/containers.h"
#include "model/holders.h"
#include "model/java.h"
#include "model/words.h"
#include "view/json.h"
#include "view/stack_json.h"

#define LARGEST_BITMAPS 100
#define JAVA_MEASURES \
    (MEASURE_HEAP | MEASURE_LARGE_OBJECTS | MEASURE_REGISTERED_NATIVE | MEASURE_OOM)

static struct amount live_of(const struct model_process *process, enum kind kind)
{
    return totals_live(&process->books[kind].totals);
}

/* What every item has: when it began, on which thread and from which stack. */
static json_t *with_origin(json_t *object, const struct model *model,
                           const struct bitmap_record *item, enum kind kind)
{
    json_object_set_new(object, "seconds", json_seconds(item->time));
    json_object_set_new(object, "thread", json_text(model->threads[item->thread]));
    return json_with_stack(object, model, item->stack, kind);
}

static json_t *heap_json(const struct model *model, const struct model_process *process,
                         const struct java_summary *java)
{
    const struct collection_record *last = java->last_collection;
    json_t *collections = json_array(),
           *errors = java_measures(java, MEASURE_OOM) ? json_array() : json_null();
    struct relief relief = java_relief(java, process);

    array_for_each (record, process->kept[KEPT_COLLECTIONS])
        json_array_append_new(
            collections, json_pack("{so so so}", "seconds", json_seconds(record->collection.time),
                                   "used_bytes", json_count(record->collection.used), "limit_bytes",
                                   json_count(record->collection.limit)));
    array_for_each (error, java->errors)
        json_array_append_new(
            errors, with_origin(json_pack("{so ss}", "message", json_text((*error)->text[0]),
                                          "verdict", oom_terms[(*error)->oom.verdict].key),
                                model, &(*error)->bitmap, KIND_JAVA_LARGE));
    return json_pack(
        "{so so so so sb so so so}", "heap_used_bytes", json_count_if(last, last ? last->used : 0),
        "heap_limit_bytes", json_count_if(last, last ? last->limit : 0), "large_object_bytes",
        json_count_if(java_measures(java, MEASURE_LARGE_OBJECTS),
                      live_of(process, KIND_JAVA_LARGE).bytes),
        "registered_native_bytes",
        json_count_if(java_measures(java, MEASURE_REGISTERED_NATIVE),
                      java->runtime->registered_native),
        "lower_bound", java_is_late(java, MEASURE_LARGE_OBJECTS | MEASURE_REGISTERED_NATIVE),
        "collections", collections, "out_of_memory", errors, "bitmap_relief",
        relief.bytes
            ? json_pack("{so sb}", "bytes", json_count(relief.bytes), "has_room", relief.has_room)
            : json_null());
}

static json_t *bitmap_json(const struct model *model, const struct model_process *process,
                           const struct bitmap_record *bitmap)
{
    json_t *object = json_pack("{ss so so so so}", "storage", storage_terms[bitmap->storage].key,
                               "bytes", json_count_if(bitmap->storage, bitmap->bytes), "width",
                               json_count_if(bitmap->width, bitmap->width), "height",
                               json_count_if(bitmap->height, bitmap->height), "age_seconds",
                               json_seconds(model_age(model, process, bitmap->time)));

    return with_origin(object, model, bitmap, KIND_BITMAP);
}

static json_t *bitmaps_json(const struct model *model, const struct model_process *process,
                            const struct java_summary *java)
{
    json_t *largest = json_array(), *groups = json_array();

    for (size_t i = 0; i < arrlenu(java->bitmaps) && i < LARGEST_BITMAPS; i++)
        json_array_append_new(largest, bitmap_json(model, process, &java->bitmaps[i]->bitmap));
    for (size_t i = 0; i < arrlenu(java->groups) && i < LARGEST_BITMAPS; i++) {
        const struct bitmap_group *group = &java->groups[i];
        json_t *object = bitmap_json(model, process, group->example);

        json_object_set_new(object, "count", json_count(group->count));
        json_array_append_new(groups, object);
    }
    json_t *object = json_pack("{so}", "count", json_count(arrlenu(java->bitmaps)));
    for (enum storage storage = STORAGE_JAVA; storage < STORAGE_COUNT; storage++) {
        char key[32];

        snprintf(key, sizeof(key), "%s_bytes", storage_terms[storage].key);
        json_object_set_new(object, key,
                            json_count_if(java->is_measured[storage], java->stored[storage].bytes));
    }
    json_object_update_new(object, json_pack("{so sb sb so so}", "unknown_count",
                                             json_count(java->stored[STORAGE_UNKNOWN].count),
                                             "lower_bound", java->bitmaps_are_lower_bound,
                                             "assumed", java->runtime->assumes_pixels != 0,
                                             "largest", largest, "groups", groups));
    return object;
}

static json_t *dex_json(const struct model *model, const struct java_summary *java)
{
    json_t *files = json_array();

    array_for_each (file, java->dex_files)
        json_array_append_new(
            files, with_origin(json_pack("{so so}", "location", json_text((*file)->text[0]),
                                         "bytes", json_count((*file)->dex.bytes)),
                               model, &(*file)->bitmap, KIND_JAVA_LARGE));
    return json_pack("{sb so}", "lower_bound", java_is_late(java, MEASURE_DEX), "files", files);
}

static void add_creators(json_t *list, const struct model *model,
                         const struct model_process *process, enum kind kind)
{
    struct holders creators = holders_live(model, &process->books[kind], false);

    array_for_each (creator, creators.list)
        json_array_append_new(list,
                              json_with_stack(json_pack("{ss so}", "kind", kind_terms[kind].key,
                                                        "count", json_count(creator->added.count)),
                                              model, creator->stack, kind));
    holders_free(&creators);
}

static json_t *references_json(const struct model *model, const struct model_process *process)
{
    struct reference_count global = java_references(process, KIND_JNI_GLOBAL),
                           weak = java_references(process, KIND_JNI_WEAK);
    json_t *created = global.knows_only_creators || weak.knows_only_creators ? json_array() : NULL;

    if (!global.is_measured && !weak.is_measured)
        return json_null();
    if (global.knows_only_creators)
        add_creators(created, model, process, KIND_JNI_GLOBAL);
    if (weak.knows_only_creators)
        add_creators(created, model, process, KIND_JNI_WEAK);
    return json_pack("{so so sb so*}", "global", json_count_if(global.is_measured, global.count),
                     "weak_global", json_count_if(weak.is_measured, weak.count), "lower_bound",
                     global.is_lower_bound || weak.is_lower_bound, "created", created);
}

void java_json(json_t *object, const struct model *model, const struct model_process *process)
{
    struct java_summary java = java_summary_of(process);

    json_object_set_new(object, "java",
                        java_measures(&java, JAVA_MEASURES) ? heap_json(model, process, &java)
                                                            : json_null());
    json_object_set_new(object, "bitmaps",
                        java.has_bitmaps ? bitmaps_json(model, process, &java) : json_null());
    json_object_set_new(object, "jni", references_json(model, process));
    json_object_set_new(object, "dex",
                        java_measures(&java, MEASURE_DEX) ? dex_json(model, &java) : json_null());
    java_summary_free(&java);
}
