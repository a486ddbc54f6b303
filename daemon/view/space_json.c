#include "view/space_json.h"

#include "base/containers.h"
#include "base/units.h"
#include "model/words.h"
#include "view/json.h"
#include "view/space_text.h"
#include "view/stack_json.h"

static json_t *count_plus_1(uint64_t number)
{
    return json_count_if(number, number - 1);
}

static json_t *seconds_left(uint64_t ms_left_plus_1)
{
    return ms_left_plus_1 ? json_seconds((ms_left_plus_1 - 1) * NS_PER_MS) : json_null();
}

static void append(json_t *object, const char *key, json_t *value)
{
    json_array_append_new(json_object_get(object, key), value);
}

static void add_detail(json_t *va, const struct record *detail)
{
    if (detail->type == RECORD_REGION) {
        const struct region_record *region = &detail->region;
        const char *key = region_terms[region->region].key;

        json_object_set_new(json_object_get(va, "regions"), key, json_count(region->bytes));
        json_object_set_new(json_object_get(va, "inaccessible"), key,
                            json_count(region->inaccessible));
        json_object_set_new(json_object_get(va, "resident"), key,
                            count_plus_1(region->resident_plus_1));
    } else if (detail->type == RECORD_PART) {
        const struct part_record *part = &detail->part;

        append(va, "parts",
               json_pack("{ss so so so so so}", "region", region_terms[part->region].key, "name",
                         json_text(detail->text[0]), "bytes", json_count(part->bytes),
                         "resident_bytes", count_plus_1(part->resident_plus_1), "mappings",
                         json_count(part->mappings), "copies",
                         json_count_if(part->copies, part->copies)));
    } else if (detail->type == RECORD_GAPS) {
        append(va, "gaps",
               json_pack("{so so so}", "at_least_bytes", json_count(detail->gaps.at_least), "count",
                         json_count(detail->gaps.count), "bytes", json_count(detail->gaps.bytes)));
    } else if (detail->type == RECORD_THREAD_GROUP) {
        append(va, "thread_names",
               json_pack("{so so}", "name", json_text(detail->text[0]), "count",
                         json_count(detail->thread_group.count)));
    }
}

static json_t *zero_per_region(void)
{
    json_t *object = json_object();

    for (size_t region = 0; region < REGION_COUNT; region++)
        json_object_set_new(object, region_terms[region].key, json_count(0));
    return object;
}

static json_t *refusals_json(const struct model *model, const struct model_process *process)
{
    json_t *refusals = json_array();

    map_for_each (entry, process->refusals) {
        const struct refusal_record *refusal = &entry->value;
        json_t *object = json_pack(
            "{so so so ss so so sb so}", "bytes", json_count_if(refusal->size, refusal->size),
            "count", json_count(refusal->count), "seconds", json_seconds(refusal->time), "reason",
            refusal_terms[refusal->reason].key, "largest_free_bytes",
            json_count(refusal->largest_free), "free_bytes", json_count(refusal->free), "estimated",
            refusal->is_estimate != 0, "thread", json_text(model->threads[refusal->thread]));

        json_array_append_new(refusals, json_with_stack(object, model, refusal->stack, KIND_MMAP));
    }
    return refusals;
}

json_t *space_json(const struct model *model, const struct model_process *process)
{
    const struct space_record *space = model_space(process);

    if (!space)
        return json_null();
    bool has_resident = false, has_addresses = !(space->flags & SPACE_HAS_NO_ADDRESSES);
    array_for_each (detail, process->kept[KEPT_SPACE])
        has_resident |= detail->type == RECORD_REGION && detail->region.resident_plus_1;
    json_t *va = json_pack(
        "{so so so so so so ss ss? so ss? ss? so so so so s[] s[] s[] so}", "limit_bytes",
        json_count_if(has_addresses, space->limit), "used_bytes", json_count(space->used),
        "largest_free_bytes", json_count_if(has_addresses, space->largest_free), "resident_bytes",
        count_plus_1(space->resident_plus_1), "mappings", json_count(space->mappings),
        "max_mappings", json_count_if(!(space->flags & SPACE_ASSUMES_LIMITS), space->max_mappings),
        "risk", risk_terms[space->risk].key, "reason", risk_reason_terms[space->reason].key,
        "seconds_left", seconds_left(space->ms_left_plus_1), "cause", cause_terms[space->cause].key,
        "remedy", cause_terms[space->cause].advice, "threads",
        json_count_if(space->threads, space->threads), "regions", zero_per_region(), "inaccessible",
        has_addresses ? zero_per_region() : json_null(), "resident",
        has_resident ? zero_per_region() : json_null(), "parts", "gaps", "thread_names", "refusals",
        space->flags & SPACE_HAS_STACKS ? refusals_json(model, process) : json_null());

    json_object_set_new(va, "lower_bound", json_boolean(space->flags & SPACE_IS_LOWER_BOUND));
    if (!has_addresses)
        json_object_set_new(va, "gaps", json_null());
    array_for_each (detail, process->kept[KEPT_SPACE])
        add_detail(va, detail);
    return va;
}

json_t *alerts_json(const struct model *model, const struct model_process *process)
{
    json_t *alerts = json_array();

    array_for_each (record, process->kept[KEPT_RISKS]) {
        const struct risk_record *change = &record->risk;
        json_t *alert = json_pack(
            "{ss ss so so ss? so}", "kind", subject_terms[change->subject].key, "level",
            risk_terms[change->risk].key, "seconds", json_seconds(change->time), "seconds_left",
            seconds_left(change->ms_left_plus_1), "reason", risk_reason_terms[change->reason].key,
            "message", json_text_owned(describe_risk(change)));

        json_array_append_new(
            alerts,
            change->stack ? json_with_stack(alert, model, change->stack, KIND_JNI_GLOBAL) : alert);
    }
    return alerts;
}
