/* Who holds a process's memory: its accounts added up by stack. */
#pragma once

#include "model/model.h"

struct thread_share {
    uint32_t thread;
    struct amount held;
};

struct holder {
    const struct model *model; /* that the stack is in */
    char *label;               /* of a group of stacks, or NULL */
    uint32_t stack;
    enum row row;         /* where no stack is to blame */
    struct amount held;   /* live, or at the process's peak */
    struct amount before; /* in a comparison, what `held` is the difference from */
    struct amount added;
    uint64_t frees;
    uint64_t failed;
    uint64_t peak_bytes;          /* the most that this stack ever held */
    struct thread_share *threads; /* those that hold something, largest first */
};

/* All zeroes is an empty list. */
struct holders {
    struct holder total;
    struct holder *list; /* largest first */
    struct holder_place {
        uint64_t key;
        size_t value; /* its index in the list, plus one */
    } *places;
};

struct holders holders_of(const struct model *model, const struct model_book *book, bool at_peak);
/* The same without those that hold nothing, which are most. They still count in the total. */
struct holders holders_live(const struct model *model, const struct model_book *book, bool at_peak);
void holders_free(struct holders *holders);

/* The steps of holders_of(), for those who put accounts together otherwise. */
static inline uint64_t holder_key(const struct account_record *account)
{
    return (account->row + 1) << 32 | account->stack;
}

struct holder holder_of_account(const struct model_account *account, const struct model_book *book,
                                bool at_peak);
/* Returns the holder with that key, which holds until the next call. */
struct holder *holders_add(struct holders *holders, uint64_t key, const struct model *model,
                           const struct account_record *account, const struct holder *share);
void holders_sort(struct holders *holders);

static inline bool holder_is_shown(const struct holder *holder, bool even_if_empty)
{
    return holder->held.count || holder->held.bytes ||
           (even_if_empty && (holder->added.count || holder->failed));
}
