#include "ledger/accounts.h"

#include <sys/param.h>

#include "base/containers.h"
#include "base/hot_table.h"

#define UNKNOWN_ACCOUNT 1

struct account {
    struct totals totals;
    struct amount written_added;
    struct amount written_removed;
    uint32_t stack;
    uint32_t stack_index;
    uint32_t published;
    bool changed;
};

/* A stack's own peak is not the sum of its threads' peaks, so it is kept apart. */
struct stack_level {
    uint64_t bytes;
    uint64_t peak;
    uint64_t written_peak;
};

struct accounts {
    struct journal *journal;
    struct account *list;
    struct hot_table by_stack_and_thread;
    struct stack_level *levels;
    struct hot_table level_by_stack;
    uint32_t rows[ROW_COUNT];
    uint32_t *changed;
    struct {
        uint64_t key;
        struct failure_record value;
    } *failures;

    uint64_t live_bytes;
    struct peak_record peak;
    uint64_t peak_number;
    uint64_t written_peak_number;
};

static uint32_t open_account(struct accounts *accounts, uint32_t stack, uint32_t thread,
                             enum row row)
{
    uint64_t *level = hot_table_put(&accounts->level_by_stack, (uint64_t)(row + 1) << 32 | stack);

    if (!level)
        return UNKNOWN_ACCOUNT;
    if (!*level) {
        arrput(accounts->levels, (struct stack_level){0});
        *level = arrlenu(accounts->levels);
    }
    struct account account = {.stack = stack, .stack_index = (uint32_t)*level - 1};
    arrput(accounts->list, account);

    struct account_record record = {accounts->peak.process, accounts->peak.kind,
                                    journal_stack(accounts->journal, stack), thread, row};
    JOURNAL_WRITE(accounts->journal, RECORD_ACCOUNT, record, NULL);
    arrlast(accounts->list).published = ++accounts->journal->account_count;
    return (uint32_t)arrlenu(accounts->list) - 1;
}

struct accounts *accounts_new(struct journal *journal, uint32_t process, enum kind kind)
{
    struct accounts *accounts = NEW(struct accounts);

    accounts->journal = journal;
    accounts->peak = (struct peak_record){.process = process, .kind = kind};
    arrput(accounts->list, (struct account){0});
    open_account(accounts, STACK_UNKNOWN, 0, ROW_NONE);
    return accounts;
}

void accounts_free(struct accounts *accounts)
{
    if (!accounts)
        return;
    arrfree(accounts->list);
    hot_table_clear(&accounts->by_stack_and_thread);
    arrfree(accounts->levels);
    hot_table_clear(&accounts->level_by_stack);
    arrfree(accounts->changed);
    hmfree(accounts->failures);
    free(accounts);
}

uint32_t accounts_find(struct accounts *accounts, uint32_t stack, uint32_t thread)
{
    uint64_t key = (uint64_t)thread << 32 | stack;

    if (stack == STACK_UNKNOWN)
        return UNKNOWN_ACCOUNT;
    uint64_t known = hot_table_get(&accounts->by_stack_and_thread, key);
    if (known)
        return (uint32_t)known;
    uint64_t *slot = arrlenu(accounts->list) < 1U << ACCOUNT_BITS
                         ? hot_table_put(&accounts->by_stack_and_thread, key)
                         : NULL;
    if (!slot)
        return UNKNOWN_ACCOUNT;
    *slot = open_account(accounts, stack, thread, ROW_NONE);
    return (uint32_t)*slot;
}

uint32_t accounts_row(struct accounts *accounts, enum row row)
{
    if (!accounts->rows[row])
        accounts->rows[row] = open_account(accounts, STACK_UNKNOWN, 0, row);
    return accounts->rows[row];
}

uint32_t accounts_with_most(const struct accounts *accounts)
{
    uint32_t most = UNKNOWN_ACCOUNT;

    for (uint32_t id = most; id < arrlenu(accounts->list); id++) {
        if (totals_live(&accounts->list[id].totals).count >
            totals_live(&accounts->list[most].totals).count)
            most = id;
    }
    return most;
}

uint64_t accounts_live_bytes(const struct accounts *accounts)
{
    return accounts->live_bytes;
}

bool accounts_is_row(const struct accounts *accounts, uint32_t account, enum row row)
{
    return accounts->rows[row] == account;
}

uint32_t accounts_stack(const struct accounts *accounts, uint32_t account)
{
    return accounts->list[account].stack;
}

static struct stack_level *change(struct accounts *accounts, uint32_t id, struct amount added,
                                  struct amount removed)
{
    struct account *account = &accounts->list[id];
    struct stack_level *level = &accounts->levels[account->stack_index];

    totals_change(&account->totals, accounts->peak_number, added, removed);
    level->bytes += added.bytes - removed.bytes;
    accounts->live_bytes += added.bytes - removed.bytes;
    if (!account->changed)
        arrput(accounts->changed, id);
    account->changed = true;
    return level;
}

void accounts_add(struct accounts *accounts, uint32_t account, struct amount amount,
                  uint64_t time_ns)
{
    struct stack_level *level = change(accounts, account, amount, (struct amount){0});

    level->peak = MAX(level->peak, level->bytes);
    if (accounts->live_bytes > accounts->peak.bytes) {
        accounts->peak.bytes = accounts->live_bytes;
        accounts->peak.time = journal_time(accounts->journal, time_ns);
        accounts->peak_number++;
    }
    accounts->journal->lost_stacks += account == UNKNOWN_ACCOUNT;
}

void accounts_remove(struct accounts *accounts, uint32_t account, struct amount amount)
{
    change(accounts, account, (struct amount){0}, amount);
}

void accounts_fail(struct accounts *accounts, uint32_t account, enum failure_reason reason,
                   uint64_t size)
{
    uint64_t key = (uint64_t)reason << 32 | account;
    struct failure_record record = hmget(accounts->failures, key);

    record.account = accounts->list[account].published;
    record.reason = reason;
    record.count++;
    record.largest_size = MAX(record.largest_size, size);
    hmput(accounts->failures, key, record);
    accounts->journal->lost_stacks += account == UNKNOWN_ACCOUNT;
}

static void write_counts(struct accounts *accounts, struct account *account)
{
    struct stack_level *level = &accounts->levels[account->stack_index];
    struct counts_record record = {
        .account = account->published,
        .allocs = account->totals.added.count - account->written_added.count,
        .allocated_bytes = account->totals.added.bytes - account->written_added.bytes,
        .frees = account->totals.removed.count - account->written_removed.count,
        .freed_bytes = account->totals.removed.bytes - account->written_removed.bytes,
        .stack_peak_bytes = level->peak != level->written_peak ? level->peak : 0,
    };

    JOURNAL_WRITE(accounts->journal, RECORD_COUNTS, record, NULL);
    account->written_added = account->totals.added;
    account->written_removed = account->totals.removed;
    level->written_peak = level->peak;
    account->changed = false;
}

/* A reader takes the tick's closing balances for the peak, and is told which differ. */
static void write_peak(struct accounts *accounts)
{
    JOURNAL_WRITE(accounts->journal, RECORD_PEAK, accounts->peak, NULL);
    array_for_each (id, accounts->changed) {
        const struct account *account = &accounts->list[*id];
        struct amount share = totals_at_peak(&account->totals, accounts->peak_number);
        struct amount live = totals_live(&account->totals);
        struct peak_share_record record = {account->published, share.bytes, share.count};

        if (share.bytes != live.bytes || share.count != live.count)
            JOURNAL_WRITE(accounts->journal, RECORD_PEAK_SHARE, record, NULL);
    }
    accounts->written_peak_number = accounts->peak_number;
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

void accounts_flush(struct accounts *accounts)
{
    /* The same order in every tick compresses better. */
    array_sort(accounts->changed, compare_ids);
    array_for_each (id, accounts->changed)
        write_counts(accounts, &accounts->list[*id]);
    if (accounts->peak_number != accounts->written_peak_number)
        write_peak(accounts);
    array_clear(accounts->changed);

    map_for_each (failure, accounts->failures)
        JOURNAL_WRITE(accounts->journal, RECORD_FAILURE, failure->value, NULL);
    hmfree(accounts->failures);
}
