#include <inttypes.h>

#include "base/containers.h"
#include "model/estimates.h"
#include "model/words.h"
#include "view/java_json.h"
#include "view/json.h"
#include "view/report.h"
#include "view/space_json.h"
#include "view/stack_json.h"

#define MOST_SUSPECTS 100

static json_t *stack_if(bool known, const struct model *model, uint64_t stack)
{
    return known ? json_with_stack(json_object(), model, stack, KIND_NATIVE) : json_null();
}

static bool compares(const struct report_options *options)
{
    return options->study && question_compares(options->study->question);
}

static json_t *signed_if(bool is_known, uint64_t number)
{
    return is_known ? json_integer((json_int_t)number) : json_null();
}

/* Calls are counted only on the heap, and not as of its peak. Peaks do not add up or subtract. */
static json_t *with_totals(json_t *object, const struct holder *holder, enum kind kind,
                           const struct report_options *options)
{
    bool has_calls = kind == KIND_NATIVE && !options->at_peak;
    bool is_plain = !options->study || !question_reshapes(options->study->question);

    json_object_set_new(object, "live_bytes", signed_if(true, holder->held.bytes));
    json_object_set_new(object, "live_count", signed_if(true, holder->held.count));
    json_object_set_new(object, "peak_bytes", json_count_if(is_plain, holder->peak_bytes));
    json_object_set_new(object, "allocs", signed_if(has_calls, holder->added.count));
    json_object_set_new(object, "frees", signed_if(has_calls, holder->frees));
    json_object_set_new(object, "failed", json_count_if(has_calls && is_plain, holder->failed));
    json_object_set_new(object, "allocated_bytes", signed_if(has_calls, holder->added.bytes));
    if (compares(options)) {
        json_object_set_new(object, "before_bytes", signed_if(true, holder->before.bytes));
        json_object_set_new(object, "before_count", signed_if(true, holder->before.count));
    }
    return object;
}

/* Without its stack, if it has one. */
static json_t *holder_json(const struct holder *holder, enum kind kind,
                           const struct report_options *options)
{
    json_t *object =
        with_totals(json_pack("{ss}", "kind", kind_terms[kind].key), holder, kind, options);
    const struct model *model = holder->model;
    json_t *threads = json_array();

    array_for_each (share, holder->threads)
        json_array_append_new(threads, json_pack("{sososo}", "name",
                                                 json_text(model->threads[share->thread]),
                                                 "live_bytes", json_count(share->held.bytes),
                                                 "live_count", json_count(share->held.count)));
    json_object_set_new(object, "threads", threads);
    if (!holder->row && !holder->label)
        return object;
    json_object_update_new(object, json_pack("{s[o] s[n] s[n] sb ss*}", "frames",
                                             json_text(holder->label ?: row_terms[holder->row].key),
                                             "sources", "addresses", "truncated", false, "next",
                                             holder->label ? NULL : row_terms[holder->row].advice));
    return object;
}

static json_t *native_json(const struct model *model, const struct model_process *process,
                           const struct holder *total, const struct report_options *options)
{
    if (!(process->record.flags & PROCESS_HEAP_PROBED))
        return json_null();
    json_t *object = with_totals(json_object(), total, KIND_NATIVE, options),
           *allocators = json_array();

    array_for_each (allocator, process->kept[KEPT_ALLOCATORS])
        json_array_append_new(
            allocators, json_pack("{soso}", "name", json_text(allocator->text[0]), "library",
                                  json_text(model->modules[allocator->allocator.module].path)));
    json_object_set_new(object, "sampled", json_boolean(is_estimated(process, KIND_NATIVE)));
    json_object_set_new(
        object, "sample_interval_bytes",
        json_count_if(process->record.sample_interval, process->record.sample_interval));
    json_object_set_new(object, "error_bytes", json_count(holder_error(process, total)));
    json_object_set_new(object, "peak_seconds",
                        json_seconds(process->books[KIND_NATIVE].peak.time));
    json_object_set_new(object, "allocators", allocators);
    json_object_set_new(object, "since_seconds",
                        process->tracing.process ? json_seconds(process->tracing.since)
                                                 : json_null());
    json_object_set_new(object, "until_seconds",
                        process->tracing.until ? json_seconds(process->tracing.until)
                                               : json_null());
    return object;
}

static json_t *errors_json(const struct model *model, const struct model_process *process)
{
    json_t *errors = json_array();

    array_for_each (error, process->kept[KEPT_HEAP_ERRORS]) {
        const struct heap_error_record *record = &error->heap_error;
        bool has_block = record->flags & HEAP_ERROR_HAS_BLOCK;
        json_t *object = json_pack(
            "{ss so so so so so so so so}", "kind", heap_error_terms[record->kind].key, "message",
            json_text(error->text[0]), "seconds", json_seconds(record->time), "tid",
            json_count(record->tid), "thread", json_text(model->threads[record->thread]), "address",
            json_text_owned(must_format("0x%" PRIx64, record->address)), "block_bytes",
            json_count_if(has_block, record->block_size), "allocated",
            stack_if(has_block, model, record->allocated_stack), "first_freed",
            stack_if(record->flags & HEAP_ERROR_HAS_FIRST_FREE, model, record->freed_stack));

        json_array_append_new(errors, json_with_stack(object, model, record->stack, KIND_NATIVE));
    }
    return errors;
}

static json_t *failures_json(const struct model *model, const struct model_book *book)
{
    json_t *failures = json_array();

    map_for_each (entry, book->failures) {
        const struct failure_record *failure = &entry->value;
        const struct account_record *account = &model->accounts[failure->account].record;
        json_t *object =
            json_pack("{ss so so so}", "reason", failure_terms[failure->reason].key, "count",
                      json_count(failure->count), "largest_bytes",
                      json_count_if(failure->reason != FAILURE_OVERFLOW, failure->largest_size),
                      "thread", json_text(model->threads[account->thread]));

        json_array_append_new(failures,
                              json_with_stack(object, model, account->stack, KIND_NATIVE));
    }
    return failures;
}

static json_t *vitals_json(const struct vitals_record *vitals)
{
    return json_pack(
        "{so so so so so so}", "resident_bytes", json_count(vitals->resident), "anonymous_bytes",
        json_count(vitals->anonymous), "swapped_bytes", json_count(vitals->swapped), "threads",
        json_count(vitals->threads), "descriptors",
        json_count_if(vitals->descriptors_plus_1, vitals->descriptors_plus_1 - 1),
        "max_descriptors", json_count_if(vitals->max_descriptors, vitals->max_descriptors));
}

static json_t *identity_json(const struct model_process *process)
{
    const struct process_record *record = &process->record;
    json_t *notes = json_array();

    array_for_each (note, process->kept[KEPT_NOTES])
        json_array_append_new(notes, json_text(note->text[0]));
    return json_pack(
        "{so so so so sb ss so so so}", "pid", json_count_if(record->pid, record->pid), "name",
        json_text(*process->name ? process->name : NULL), "bits",
        json_count_if(record->bits, record->bits), "parent_pid",
        json_count_if(record->parent_pid, record->parent_pid), "from_start",
        (record->flags & PROCESS_FROM_START) != 0, "state", ending_terms[record->ending].key,
        "exit_status", json_count_if(record->ending == ENDING_EXIT, record->status), "signal",
        json_count_if(record->ending == ENDING_SIGNAL, record->status), "notes", notes);
}

static json_t *suspects_json(const struct model *model, const struct model_process *process,
                             const struct report_options *options)
{
    size_t count;
    const struct suspect *suspect = suspects_in(options->suspects, process, &count);
    json_t *list = json_array();

    for (size_t i = 0; i < count && i < MOST_SUSPECTS; i++, suspect++) {
        json_t *object = json_pack("{ss so so sf sb}", "kind", kind_terms[suspect->kind].key,
                                   "live_bytes", json_count(suspect->held.bytes), "live_count",
                                   json_count(suspect->held.count), "growth_per_second",
                                   suspect->per_second, "still_growing", suspect->is_still_growing);

        json_array_append_new(list, json_with_stack(object, model, suspect->stack, suspect->kind));
    }
    return list;
}

static json_t *changes_json(const struct study *study, const struct model_process *process,
                            const struct holders holders[KIND_COUNT])
{
    json_t *changes = json_object();

    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct amount change = holders[kind].total.held;

        json_object_set_new(changes, kind_terms[kind].key,
                            study_has_kind(study, process, kind)
                                ? json_pack("{so so}", "bytes", signed_if(true, change.bytes),
                                            "count", signed_if(true, change.count))
                                : json_null());
    }
    return changes;
}

static void print_process(FILE *out, struct stack_printer *printer, const struct model *model,
                          const struct model_process *process, const struct report_options *options)
{
    const struct study *study = options->study;
    struct holders holders[KIND_COUNT];
    json_t *object = identity_json(process);
    const char *separator = "";

    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        holders[kind] = study ? study_holders(study, process, kind)
                              : holders_of(model, &process->books[kind], options->at_peak);
    json_object_set_new(object, "native",
                        native_json(model, process, &holders[KIND_NATIVE].total, options));
    java_json(object, model, options->at_peak ? &model->processes[0] : process);
    json_object_set_new(object, "alerts", alerts_json(model, process));
    json_object_set_new(object, "va", options->at_peak ? json_null() : space_json(model, process));
    json_object_set_new(object, "vitals",
                        process->vitals.process && !options->at_peak ? vitals_json(&process->vitals)
                                                                     : json_null());
    json_object_set_new(object, "errors", errors_json(model, process));
    json_object_set_new(object, "failures", failures_json(model, &process->books[KIND_NATIVE]));
    json_object_set_new(object, "suspects",
                        study && !compares(options) && !options->at_peak
                            ? suspects_json(model, process, options)
                            : json_null());
    if (compares(options))
        json_object_set_new(object, "change", changes_json(study, process, holders));
    fputs(" {", out);
    json_print_members(out, object);

    /* One stack at a time: all of them as one value would take more memory than the model. */
    fputs(", \"stacks\": [", out);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        array_for_each (holder, holders[kind].list) {
            if (!holder_is_shown(holder, options->all_stacks) ||
                (options->at_peak && kind != KIND_NATIVE) || !model_has_kind(process, kind) ||
                (study && !study_has_kind(study, process, kind)))
                continue;
            fprintf(out, "%s\n  {", separator);
            json_t *stack = holder_json(holder, kind, options);
            if (is_estimated(process, kind))
                json_object_set_new(stack, "error_bytes",
                                    json_count(holder_error(process, holder)));
            json_print_members(out, stack);
            if (!holder->row && !holder->label)
                json_print_stack(out, printer, holder->model, holder->stack, kind);
            fputc('}', out);
            separator = ",";
        }
        holders_free(&holders[kind]);
    }
    fputs("]}", out);
}

void report_json_of(FILE *out, const struct model *model, const struct shown_process *processes,
                    const struct report_options *options)
{
    struct stack_printer printer = {0};
    const char *separator = "";

    fputc('{', out);
    json_print_members(
        out,
        json_pack("{sb so so so}", "complete",
                  options->study ? study_is_complete(options->study) : model_is_complete(model),
                  "lost_events", json_count(model->tick.lost_events), "lost_stacks",
                  json_count(model->tick.lost_stacks), "seconds", json_seconds(model->tick.time)));
    fputs(", \"processes\": [", out);
    array_for_each (shown, processes) {
        fprintf(out, "%s\n", separator);
        print_process(out, &printer, shown->model, shown->process, options);
        separator = ",";
    }
    fputs("]}\n", out);
    stack_printer_clear(&printer);
}

void report_json(FILE *out, const struct model *model, const struct report_options *options)
{
    struct shown_process *processes = NULL;

    model_for_each_process (process, model) {
        if (!options->study || study_has_process(options->study, process))
            arrput(processes, ((struct shown_process){model, process}));
    }
    report_json_of(out, model, processes, options);
    arrfree(processes);
}
