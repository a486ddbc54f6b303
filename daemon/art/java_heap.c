#include "art/java_heap.h"

#include <string.h>
#include <sys/param.h>

#include "base/units.h"

#define RELIEVED_PERCENT 75
#define FULL_COLLECTIONS 3
#define SMALLEST_LIMIT MIB
#define LARGEST_LIMIT (4 * GIB)
/* ART also ends each pause of the collector this way, with no collection made. */
#define COLLECTION_TYPE_NONE 0
/* FinishGC has it. Its fallback has not, and runs only after a collection. */
#define COLLECTION_TYPE_ARGUMENT 2

void java_heap_init(struct java_heap *heap, struct journal *journal, uint32_t process)
{
    *heap = (struct java_heap){
        .journal = journal,
        .large_accounts = accounts_new(journal, process, KIND_JAVA_LARGE),
        .risk = {.process = process, .subject = SUBJECT_JAVA_HEAP},
    };
}

void java_heap_clear(struct java_heap *heap)
{
    accounts_free(heap->large_accounts);
    blocks_clear(&heap->large_objects);
}

static void assess(struct java_heap *heap, const struct collection_record *collection)
{
    uint64_t percent = collection->used * 100 / collection->limit, risk = heap->risk.risk;

    heap->full_in_a_row = percent >= JAVA_HEAP_FULL_PERCENT ? heap->full_in_a_row + 1 : 0;
    if (heap->full_in_a_row >= FULL_COLLECTIONS)
        risk = RISK_WARNING;
    else if (percent < RELIEVED_PERCENT)
        risk = RISK_OK;
    if (risk == heap->risk.risk)
        return;
    heap->risk.risk = risk;
    heap->risk.time = collection->time;
    heap->risk.amount = collection->used;
    heap->risk.limit = collection->limit;
    JOURNAL_WRITE(heap->journal, RECORD_RISK, heap->risk, NULL);
}

void java_heap_collected(struct java_heap *heap, const struct runtime_call *call)
{
    struct heap_layout layout = call->heap_layout;
    size_t first = MIN(layout.used, layout.limit), word = call->abi->word_size;
    struct collection_record record = {
        heap->risk.process,
        journal_time(heap->journal, call->time_ns),
        call_read(call, layout.used - first, word),
        call_read(call, layout.limit - first, word),
    };

    if (strlen(call->function->arguments) > COLLECTION_TYPE_ARGUMENT &&
        (uint32_t)call->arguments[COLLECTION_TYPE_ARGUMENT] == COLLECTION_TYPE_NONE)
        return;
    heap->collections++;
    /* The offsets were decoded from machine code, so what they give is checked. */
    if (record.limit < SMALLEST_LIMIT || record.limit > LARGEST_LIMIT ||
        record.used > 2 * record.limit)
        return;
    JOURNAL_WRITE(heap->journal, RECORD_COLLECTION, record, NULL);
    heap->last = record;
    assess(heap, &record);
}

void java_heap_remove_large(struct java_heap *heap, uint64_t object)
{
    struct block block = blocks_take(&heap->large_objects, object);

    if (block.account)
        accounts_remove(heap->large_accounts, block.account, (struct amount){block.size, 1});
}

void java_heap_add_large(struct java_heap *heap, uint64_t object, uint64_t size,
                         const struct runtime_call *origin)
{
    struct block block = {size, accounts_find(heap->large_accounts, origin->stack, origin->thread)},
                 old;

    java_heap_remove_large(heap, object);
    if (blocks_put(&heap->large_objects, object, block, &old))
        accounts_add(heap->large_accounts, block.account, (struct amount){size, 1},
                     origin->time_ns);
    else
        heap->journal->lost_events++;
}
