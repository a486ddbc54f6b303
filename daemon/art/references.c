#include "art/references.h"

#include <sys/param.h>

#include "base/units.h"

static const uint64_t rises_at[RISK_COUNT] = {0, JNI_TABLE_SIZE / 2, JNI_TABLE_SIZE / 5 * 4};
#define FALLS_BELOW_BY 2560

void reference_table_init(struct reference_table *table, struct journal *journal, uint32_t process,
                          enum kind kind)
{
    *table = (struct reference_table){
        .journal = journal,
        .accounts = accounts_new(journal, process, kind),
        .risk = {.process = process,
                 .subject = kind == KIND_JNI_WEAK ? SUBJECT_JNI_WEAK : SUBJECT_JNI_GLOBAL},
    };
}

void reference_table_clear(struct reference_table *table)
{
    accounts_free(table->accounts);
    hot_table_clear(&table->owners);
    table->accounts = NULL;
}

/* At the rate of the last quarter of its growth. */
static uint64_t ms_left_plus_1(const struct reference_table *table, uint64_t time_ns)
{
    uint64_t step = table->count / 4 * 3 / REFERENCE_STEP;
    double rate = (double)(table->count - step * REFERENCE_STEP) /
                  (double)MAX(time_ns - table->reached_ns[step], 1);

    return (uint64_t)((double)(JNI_TABLE_SIZE - table->count) / rate / NS_PER_MS) + 1;
}

/* Checked at each change, not each tick: a loop can fill the table in a tenth of a second. */
static void announce(struct reference_table *table, enum risk risk, uint64_t time_ns)
{
    struct risk_record *record = &table->risk;
    uint32_t guilty = accounts_stack(table->accounts, accounts_with_most(table->accounts));

    record->ms_left_plus_1 = risk > record->risk ? ms_left_plus_1(table, time_ns) : 0;
    record->risk = risk;
    record->time = journal_time(table->journal, time_ns);
    record->amount = table->count;
    record->limit = JNI_TABLE_SIZE;
    /* Without handles, the stack that created most may have deleted them all. */
    record->stack = risk && !table->lacks_handles ? journal_stack(table->journal, guilty) : 0;
    JOURNAL_WRITE(table->journal, RECORD_RISK, *record, NULL);
}

static void rise(struct reference_table *table, uint64_t time_ns)
{
    if (++table->count > JNI_TABLE_SIZE)
        return;
    if (table->count % REFERENCE_STEP == 0)
        table->reached_ns[table->count / REFERENCE_STEP] = time_ns;
    if (table->risk.risk < RISK_CRITICAL && table->count >= rises_at[table->risk.risk + 1])
        announce(table, (enum risk)(table->risk.risk + 1), time_ns);
}

void reference_add(struct reference_table *table, uint64_t handle, uint32_t stack, uint32_t thread,
                   uint64_t time_ns)
{
    reference_delete(table, handle, time_ns);
    uint64_t *owner = hot_table_put(&table->owners, handle);
    if (!owner) {
        table->journal->lost_events++;
        return;
    }
    *owner = accounts_find(table->accounts, stack, thread);
    accounts_add(table->accounts, (uint32_t)*owner, (struct amount){0, 1}, time_ns);
    rise(table, time_ns);
}

bool reference_is_live(const struct reference_table *table, uint64_t handle)
{
    return handle && hot_table_get(&table->owners, handle);
}

void reference_count_up(struct reference_table *table, uint32_t stack, uint32_t thread,
                        uint64_t time_ns)
{
    table->lacks_handles = true;
    accounts_add(table->accounts, accounts_find(table->accounts, stack, thread),
                 (struct amount){0, 1}, time_ns);
    rise(table, time_ns);
}

void reference_count_down(struct reference_table *table, uint64_t time_ns)
{
    /* At 0 it is one from before we looked, and so the count stays a lower bound. */
    if (table->count && --table->count + FALLS_BELOW_BY < rises_at[table->risk.risk])
        announce(table, (enum risk)(table->risk.risk - 1), time_ns);
}

void reference_delete(struct reference_table *table, uint64_t handle, uint64_t time_ns)
{
    uint64_t owner = hot_table_take(&table->owners, handle);

    if (!owner)
        return;
    accounts_remove(table->accounts, (uint32_t)owner, (struct amount){0, 1});
    reference_count_down(table, time_ns);
}
