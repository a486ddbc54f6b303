#include "model/model.h"

#include <sys/param.h>

#include "base/containers.h"
#include "model/java.h"

#define IS_INDEX(index, array) ((index) < arrlenu(array))
#define IS_DEFINED(index, array) ((index) && IS_INDEX(index, array))

struct model *model_new(void)
{
    struct model *model = NEW(struct model);

    model->time_limit = UINT64_MAX;
    model->collections_kept = MODEL_COLLECTIONS;
    model->kernel = must_strdup("");
    model->machine = must_strdup("");
    arrput(model->modules,
           ((struct model_module){must_strdup("[anonymous]"), must_strdup(""), false}));
    arrput(model->frames, (struct model_frame){0});
    arrput(model->stacks, (struct model_stack){0});
    arrput(model->names, NULL);
    arrput(model->threads, NULL);
    arrput(model->accounts, (struct model_account){0});
    arrput(model->processes, (struct model_process){0});
    return model;
}

static void free_strings(char **strings)
{
    array_for_each (string, strings)
        free(*string);
    arrfree(strings);
}

static void free_records(struct record **records)
{
    array_for_each (record, *records)
        free((char *)record->text[0]);
    arrfree(*records);
}

static void clear_book(struct model_book *book)
{
    arrfree(book->accounts);
    hmfree(book->failures);
    *book = (struct model_book){0};
}

static void free_process(struct model_process *process)
{
    for (size_t kind = 0; kind < KIND_COUNT; kind++)
        clear_book(&process->books[kind]);
    arrfree(process->levels);
    for (size_t list = 0; list < KEPT_COUNT; list++)
        free_records(&process->kept[list]);
    hmfree(process->refusals);
    map_for_each (item, process->items)
        free((char *)item->value.text[0]);
    hmfree(process->items);
    free(process->name);
}

void model_free(struct model *model)
{
    if (!model)
        return;
    array_for_each (process, model->processes)
        free_process(process);
    array_for_each (module, model->modules) {
        free(module->path);
        free(module->build_id);
    }
    free_strings(model->names);
    free_strings(model->threads);
    arrfree(model->modules);
    arrfree(model->frames);
    arrfree(model->stacks);
    arrfree(model->symbols);
    arrfree(model->accounts);
    arrfree(model->processes);
    free(model->kernel);
    free(model->machine);
    free(model);
}

static void replace_text(char **text, const char *with)
{
    free(*text);
    *text = must_strdup(with);
}

static bool apply_stack(struct model *model, const struct stack_record *record)
{
    size_t id = arrlenu(model->stacks);

    if (!IS_INDEX(record->frame, model->frames) || record->caller_distance >= id)
        return false;
    uint32_t caller = record->caller_distance ? (uint32_t)(id - record->caller_distance) : 0;
    struct model_stack stack = {(uint32_t)record->frame, caller, model->stacks[caller].depth + 1};
    arrput(model->stacks, stack);
    return stack.depth <= MODEL_MAX_STACK_DEPTH;
}

static bool apply_symbol(struct model *model, const struct symbol_record *record)
{
    if (!IS_DEFINED(record->frame, model->frames) || !IS_INDEX(record->function, model->names) ||
        !IS_INDEX(record->file, model->names))
        return false;
    struct model_frame *frame = &model->frames[record->frame];
    bool continues = arrlen(model->symbols) && arrlast(model->symbols).frame == record->frame &&
                     arrlast(model->symbols).inlined;
    if (!continues) {
        frame->first_symbol = (uint32_t)arrlenu(model->symbols);
        frame->symbol_count = 0;
    }
    arrput(model->symbols, *record);
    return ++frame->symbol_count <= MODEL_MAX_STACK_DEPTH;
}

static bool apply_process(struct model *model, const struct record *record)
{
    uint64_t id = record->process.id;

    if (record->process.ending >= ENDING_COUNT)
        return false;
    if (id == arrlenu(model->processes))
        arrput(model->processes, (struct model_process){0});
    if (!IS_DEFINED(id, model->processes))
        return false;
    model->processes[id].record = record->process;
    replace_text(&model->processes[id].name, record->text[0]);
    return true;
}

static struct model_book *find_book(struct model *model, uint64_t process, uint64_t kind)
{
    if (!IS_DEFINED(process, model->processes) || kind >= KIND_COUNT)
        return NULL;
    return &model->processes[process].books[kind];
}

static bool apply_account(struct model *model, const struct account_record *record)
{
    struct model_book *book = find_book(model, record->process, record->kind);

    if (!book || record->row >= ROW_COUNT || !IS_INDEX(record->stack, model->stacks) ||
        !IS_INDEX(record->thread, model->threads))
        return false;
    arrput(book->accounts, (uint32_t)arrlenu(model->accounts));
    arrput(model->accounts, (struct model_account){.record = *record});
    return true;
}

static void apply_counts(struct model_book *book, struct model_account *account,
                         const struct counts_record *record)
{
    struct amount added = {record->allocated_bytes, record->allocs};
    struct amount removed = {record->freed_bytes, record->frees};

    totals_change(&account->totals, book->peak_number, added, removed);
    totals_change(&book->totals, book->peak_number, added, removed);
    account->stack_peak_bytes = MAX(account->stack_peak_bytes, record->stack_peak_bytes);
}

static void apply_failure(struct model_book *book, const struct failure_record *record)
{
    uint64_t key = record->reason << 32 | record->account;
    struct failure_record earlier = hmget(book->failures, key), sum = *record;

    sum.count += earlier.count;
    sum.largest_size = MAX(sum.largest_size, earlier.largest_size);
    hmput(book->failures, key, sum);
}

/* The records whose first field is an account. */
static bool apply_to_account(struct model *model, const struct record *record)
{
    if (!IS_DEFINED(record->fields[0], model->accounts))
        return false;
    struct model_account *account = &model->accounts[record->fields[0]];
    struct model_book *book =
        &model->processes[account->record.process].books[account->record.kind];

    if (record->type == RECORD_COUNTS) {
        apply_counts(book, account, &record->counts);
    } else if (record->type == RECORD_PEAK_SHARE) {
        account->totals.peak_share =
            (struct amount){record->peak_share.bytes, record->peak_share.count};
        account->totals.peak_number = book->peak_number;
    } else if (record->failure.reason < FAILURE_REASON_COUNT) {
        apply_failure(book, &record->failure);
    } else {
        return false;
    }
    return true;
}

static bool apply_peak(struct model *model, const struct peak_record *record)
{
    struct model_book *book = find_book(model, record->process, record->kind);

    if (book) {
        book->peak = *record;
        book->peak_number++;
    }
    return book != NULL;
}

static bool is_valid_heap_error(const struct model *model, const struct heap_error_record *error)
{
    return error->kind < HEAP_ERROR_KIND_COUNT && IS_INDEX(error->thread, model->threads) &&
           IS_INDEX(error->stack, model->stacks) &&
           IS_INDEX(error->allocated_stack, model->stacks) &&
           IS_INDEX(error->freed_stack, model->stacks);
}

static bool is_valid_risk(uint64_t risk, uint64_t reason)
{
    return risk < RISK_COUNT && reason < RISK_REASON_COUNT;
}

/* The list that a record about a process belongs in, or KEPT_COUNT if it is not valid. */
static enum kept list_for(const struct model *model, const struct model_process *process,
                          const struct record *record)
{
    const struct space_record *space = &record->space;
    enum kept details = model_space(process) ? KEPT_SPACE : KEPT_COUNT;

    switch (record->type) {
    case RECORD_NOTE:
        return KEPT_NOTES;
    case RECORD_ALLOCATOR:
        return IS_DEFINED(record->allocator.module, model->modules) ? KEPT_ALLOCATORS : KEPT_COUNT;
    case RECORD_HEAP_ERROR:
        return is_valid_heap_error(model, &record->heap_error) ? KEPT_HEAP_ERRORS : KEPT_COUNT;
    case RECORD_RISK:
        return is_valid_risk(record->risk.risk, record->risk.reason) &&
                       record->risk.subject < SUBJECT_COUNT &&
                       IS_INDEX(record->risk.stack, model->stacks)
                   ? KEPT_RISKS
                   : KEPT_COUNT;
    case RECORD_RUNTIME:
        return KEPT_RUNTIME;
    case RECORD_COLLECTION:
        return KEPT_COLLECTIONS;
    case RECORD_SPACE:
        return is_valid_risk(space->risk, space->reason) && space->cause < CAUSE_COUNT ? KEPT_SPACE
                                                                                       : KEPT_COUNT;
    case RECORD_REGION:
    case RECORD_PART:
        return record->region.region < REGION_COUNT ? details : KEPT_COUNT;
    default:
        return details;
    }
}

static bool apply_refusal(const struct model *model, struct model_process *process,
                          const struct refusal_record *record)
{
    struct refusal_id key = {record->stack, record->size};
    struct refusal_record sum = *record;

    if (!IS_INDEX(record->stack, model->stacks) || !IS_INDEX(record->thread, model->threads) ||
        record->reason >= REFUSAL_REASON_COUNT)
        return false;
    sum.count += hmget(process->refusals, key).count;
    hmput(process->refusals, key, sum);
    return true;
}

static struct record copy_of(const struct record *record)
{
    struct record copy = *record;

    copy.text[0] = must_strdup(record->text[0]);
    copy.text[1] = NULL;
    return copy;
}

static bool is_unsized(const struct record *item)
{
    return item->type == RECORD_BITMAP && item->bitmap.storage == STORAGE_UNKNOWN;
}

static bool apply_item(const struct model *model, struct model_process *process,
                       const struct record *record)
{
    uint64_t id = record->gone.id;

    if (record->type != RECORD_GONE &&
        (!IS_INDEX(record->bitmap.stack, model->stacks) ||
         !IS_INDEX(record->bitmap.thread, model->threads) ||
         (record->type == RECORD_BITMAP && record->bitmap.storage >= STORAGE_COUNT) ||
         (record->type == RECORD_OOM && record->oom.verdict >= OOM_VERDICT_COUNT)))
        return false;
    if (record->type == RECORD_OOM && !process->first_oom)
        process->first_oom = id;
    struct record old = hmget(process->items, id);
    process->unsized_bitmaps += (uint64_t)(is_unsized(record) - is_unsized(&old));
    free((char *)old.text[0]);
    if (record->type == RECORD_GONE)
        (void)hmdel(process->items, id);
    else
        hmput(process->items, id, copy_of(record));
    return true;
}

static void forget_old_collections(struct record *collections, size_t kept)
{
    if (arrlenu(collections) < 2 * kept)
        return;
    for (size_t i = 0; i < kept; i++)
        free((char *)collections[i].text[0]);
    arrdeln(collections, 0, kept);
}

static void apply_tracing(struct model_process *process, const struct tracing_record *record)
{
    if (!process->tracing.process || record->since != process->tracing.since) {
        clear_book(&process->books[KIND_NATIVE]);
        free_records(&process->kept[KEPT_ALLOCATORS]);
    }
    process->tracing = *record;
}

/* The daemon reads a map less often than the rest, so later news of it is carried over. */
static void update_space(const struct model *model, struct model_process *process,
                         const struct record *news)
{
    struct space_record *space = (struct space_record *)model_space(process);
    const struct vitals_record *vitals = &process->vitals;

    if (space && news->type == RECORD_RISK && news->risk.subject == SUBJECT_ADDRESS_SPACE) {
        space->risk = news->risk.risk;
        space->reason = news->risk.reason;
    } else if (space && news->type == RECORD_VITALS) {
        space->resident_plus_1 = vitals->resident + 1;
        space->threads = vitals->threads;
    }
    if (!space || (news->type != RECORD_SPACE && news->type != RECORD_VITALS))
        return;
    uint64_t memory = vitals->process ? vitals->anonymous + vitals->swapped
                                      : space->resident_plus_1 - (space->resident_plus_1 > 0);
    levels_add(&process->levels,
               (struct level){model->tick.time, process->record.bits == 32 ? space->used : memory});
}

static bool keep(struct model *model, struct model_process *process, const struct record *record)
{
    enum kept list = list_for(model, process, record);

    if (list == KEPT_COUNT)
        return false;
    if (record->type == RECORD_SPACE || record->type == RECORD_RUNTIME)
        free_records(&process->kept[list]);
    if (record->type == RECORD_RISK)
        process->risks[record->risk.subject] = (uint8_t)record->risk.risk;
    arrput(process->kept[list], copy_of(record));
    forget_old_collections(process->kept[KEPT_COLLECTIONS], model->collections_kept);
    model->totals_spoiled |= record->type == RECORD_NOTE && record->note.spoils_totals;
    return true;
}

/* The records whose first field is a process. */
static bool apply_to_process(struct model *model, const struct record *record)
{
    if (!IS_DEFINED(record->fields[0], model->processes))
        return false;
    struct model_process *process = &model->processes[record->fields[0]];
    if (record->type == RECORD_REFUSAL)
        return apply_refusal(model, process, &record->refusal);
    if (record->type >= RECORD_BITMAP && record->type <= RECORD_GONE)
        return apply_item(model, process, record);
    if (record->type == RECORD_OUTLOOK && record->outlook.subject >= SUBJECT_COUNT)
        return false;
    if (record->type == RECORD_VITALS)
        process->vitals = record->vitals;

    else if (record->type == RECORD_OUTLOOK)
        process->outlook = record->outlook;
    else if (record->type == RECORD_TRACING)
        apply_tracing(process, &record->tracing);
    else if (!keep(model, process, record))
        return false;
    update_space(model, process, record);
    return true;
}

const struct space_record *model_space(const struct model_process *process)
{
    return process->kept[KEPT_SPACE] ? &process->kept[KEPT_SPACE][0].space : NULL;
}

static bool apply_state(struct model *model, const struct record *record)
{
    switch (record->type) {
    case RECORD_TICK:
        model->tick = record->tick;
        return true;
    case RECORD_STACK:
        return apply_stack(model, &record->stack);
    case RECORD_THREAD:
        arrput(model->threads, must_strdup(record->text[0]));
        return true;
    case RECORD_PROCESS:
        return apply_process(model, record);
    case RECORD_ACCOUNT:
        return apply_account(model, &record->account);
    case RECORD_PEAK:
        return apply_peak(model, &record->peak);
    case RECORD_COUNTS:
    case RECORD_PEAK_SHARE:
    case RECORD_FAILURE:
        return apply_to_account(model, record);
    case RECORD_ALLOCATOR:
    case RECORD_NOTE:
    case RECORD_HEAP_ERROR:
    case RECORD_SPACE ... RECORD_TRACING:
        return apply_to_process(model, record);
    default:
        return true;
    }
}

bool model_is_naming(enum record_type type)
{
    return type == RECORD_MODULE || type == RECORD_FRAME || type == RECORD_NAME ||
           type == RECORD_SYMBOL;
}

bool model_apply_record(struct model *model, const struct record *record)
{
    switch (record->type) {
    case RECORD_SESSION:
        model->session = record->session;
        replace_text(&model->kernel, record->text[0]);
        replace_text(&model->machine, record->text[1]);
        return true;
    case RECORD_END:
        model->ended = true;
        return true;
    case RECORD_MODULE:
        arrput(model->modules,
               ((struct model_module){must_strdup(record->text[0]), must_strdup(record->text[1]),
                                      record->module.is_java}));
        return true;
    case RECORD_FRAME:
        if (!IS_INDEX(record->frame.module, model->modules))
            return false;
        arrput(model->frames, (struct model_frame){.record = record->frame});
        return true;
    case RECORD_NAME:
        arrput(model->names, must_strdup(record->text[0]));
        return true;
    case RECORD_SYMBOL:
        return apply_symbol(model, &record->symbol);
    default:
        model->past_limit |= record->type == RECORD_TICK && record->tick.time > model->time_limit;
        return model->past_limit || apply_state(model, record);
    }
}

bool model_apply(struct model *model, const uint8_t *records, size_t size)
{
    struct record record;

    for (const uint8_t *at = records; size && at < records + size;) {
        if (!record_decode(&at, records + size, &record) || !model_apply_record(model, &record))
            return false;
    }
    return true;
}

bool model_has_kind(const struct model_process *process, enum kind kind)
{
    const struct record *runtime = process->kept[KEPT_RUNTIME];

    return kind_has_bytes(kind) || (runtime && runtime->runtime.measured & MEASURE_REFERENCES);
}

bool model_measures(const struct model_process *process, enum kind kind)
{
    const struct record *runtime = process->kept[KEPT_RUNTIME];
    const struct space_record *space = model_space(process);

    if (kind == KIND_NATIVE)
        return process->record.flags & PROCESS_HEAP_PROBED;
    if (kind == KIND_MMAP)
        return space && space->flags & SPACE_HAS_STACKS;
    if (kind == KIND_BITMAP)
        return process->books[kind].totals.added.count || java_outline_of(process).has_bitmaps;
    return runtime && runtime->runtime.measured &
                          (kind == KIND_JAVA_LARGE ? MEASURE_LARGE_OBJECTS : MEASURE_REFERENCES);
}

const struct record *model_first_oom(const struct model_process *process)
{
    auto items = process->items;
    auto item = items ? hmgetp_null(items, process->first_oom) : NULL;

    return item && item->value.type == RECORD_OOM ? &item->value : NULL;
}

enum risk model_risk(const struct model_process *process)
{
    uint8_t highest = RISK_OK;

    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++)
        highest = MAX(highest, process->risks[subject]);
    return highest;
}

uint64_t model_age(const struct model *model, const struct model_process *process, uint64_t time)
{
    uint64_t now = process->record.ending ? process->record.end_time : model->tick.time;

    return now > time ? now - time : 0;
}

bool model_is_complete(const struct model *model)
{
    return model->ended && !model->tick.lost_events && !model->tick.lost_stacks &&
           !model->totals_spoiled;
}
