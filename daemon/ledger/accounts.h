/* One process's running totals of one kind, per stack and thread name. */
#pragma once

#include "ledger/journal.h"
#include "ledger/totals.h"

/* An account's number is never 0, and fits in this many bits. */
#define ACCOUNT_BITS 23

struct accounts;

struct accounts *accounts_new(struct journal *journal, uint32_t process, enum kind kind);
void accounts_free(struct accounts *accounts);

/* With no room for a new account, it returns the one of the unknown stack. */
uint32_t accounts_find(struct accounts *accounts, uint32_t stack, uint32_t thread);
uint32_t accounts_row(struct accounts *accounts, enum row row);
/* The one with the highest live count. It looks at them all. */
uint32_t accounts_with_most(const struct accounts *accounts);
uint64_t accounts_live_bytes(const struct accounts *accounts);
bool accounts_is_row(const struct accounts *accounts, uint32_t account, enum row row);
uint32_t accounts_stack(const struct accounts *accounts, uint32_t account);

void accounts_add(struct accounts *accounts, uint32_t account, struct amount amount,
                  uint64_t time_ns);
void accounts_remove(struct accounts *accounts, uint32_t account, struct amount amount);
void accounts_fail(struct accounts *accounts, uint32_t account, enum failure_reason reason,
                   uint64_t size);

/* Writes what has changed since the last time to the journal. */
void accounts_flush(struct accounts *accounts);
