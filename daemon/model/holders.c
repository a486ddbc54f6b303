#include "model/holders.h"

#include <sys/param.h>

#include "base/containers.h"

static int larger_first(struct amount a, struct amount b)
{
    return a.bytes != b.bytes ? COMPARE((int64_t)b.bytes, (int64_t)a.bytes)
                              : COMPARE((int64_t)b.count, (int64_t)a.count);
}

static int compare_holders(const void *left, const void *right)
{
    const struct holder *a = left, *b = right;

    return larger_first(a->held, b->held)     ?: larger_first(a->added, b->added)
                                              ?: COMPARE(a->stack, b->stack) ?: COMPARE(a->row, b->row);
}

static int compare_threads(const void *left, const void *right)
{
    const struct thread_share *a = left, *b = right;

    return larger_first(a->held, b->held) ?: COMPARE(a->thread, b->thread);
}

static void add_share(struct holder *holder, const struct holder *share)
{
    amount_add(&holder->held, share->held);
    amount_add(&holder->before, share->before);
    amount_add(&holder->added, share->added);
    holder->frees += share->frees;
    holder->failed += share->failed;
    holder->peak_bytes = MAX(holder->peak_bytes, share->peak_bytes);
}

struct holder holder_of_account(const struct model_account *account, const struct model_book *book,
                                bool at_peak)
{
    return (struct holder){
        .held = at_peak ? totals_at_peak(&account->totals, book->peak_number)
                        : totals_live(&account->totals),
        .added = account->totals.added,
        .frees = account->totals.removed.count,
        .peak_bytes = account->stack_peak_bytes,
    };
}

struct holder *holders_add(struct holders *holders, uint64_t key, const struct model *model,
                           const struct account_record *account, const struct holder *share)
{
    size_t place = hmget(holders->places, key);

    if (!place || !holders->list) {
        arrput(holders->list, ((struct holder){.model = model,
                                               .stack = (uint32_t)account->stack,
                                               .row = (enum row)account->row}));
        place = arrlenu(holders->list);
        hmput(holders->places, key, place);
    }
    add_share(&holders->list[place - 1], share);
    add_share(&holders->total, share);
    return &holders->list[place - 1];
}

void holders_sort(struct holders *holders)
{
    hmfree(holders->places);
    array_for_each (holder, holders->list)
        array_sort(holder->threads, compare_threads);
    array_sort(holders->list, compare_holders);
}

static void add_if_listed(struct holders *holders, const struct model *model,
                          const struct account_record *account, const struct holder *share,
                          bool lists_all)
{
    if (lists_all || hmget(holders->places, holder_key(account)))
        holders_add(holders, holder_key(account), model, account, share);
    else
        add_share(&holders->total, share);
}

static struct holders gather(const struct model *model, const struct model_book *book, bool at_peak,
                             bool lists_all)
{
    struct holders holders = {0};

    array_for_each (id, book->accounts) {
        const struct account_record *account = &model->accounts[*id].record;
        struct holder share = holder_of_account(&model->accounts[*id], book, at_peak);

        if (!holder_is_shown(&share, false))
            continue;
        struct holder *holder = holders_add(&holders, holder_key(account), model, account, &share);
        if (account->thread)
            arrput(holder->threads, ((struct thread_share){(uint32_t)account->thread, share.held}));
    }
    array_for_each (id, book->accounts) {
        struct holder share = holder_of_account(&model->accounts[*id], book, at_peak);

        if (!holder_is_shown(&share, false))
            add_if_listed(&holders, model, &model->accounts[*id].record, &share, lists_all);
    }
    map_for_each (failure, book->failures)
        add_if_listed(&holders, model, &model->accounts[failure->value.account].record,
                      &(struct holder){.failed = failure->value.count}, lists_all);
    holders.total.peak_bytes = book->peak.bytes;
    holders_sort(&holders);
    return holders;
}

struct holders holders_of(const struct model *model, const struct model_book *book, bool at_peak)
{
    return gather(model, book, at_peak, true);
}

struct holders holders_live(const struct model *model, const struct model_book *book, bool at_peak)
{
    return gather(model, book, at_peak, false);
}

void holders_free(struct holders *holders)
{
    array_for_each (holder, holders->list) {
        arrfree(holder->threads);
        free(holder->label);
    }
    arrfree(holders->list);
}
