/* Who is charged for each mapped address of a process. */
#pragma once

#include "ledger/accounts.h"

struct range {
    uint64_t start;
    uint64_t end;
    uint64_t time_ns; /* when it was mapped */
    uint32_t account;
    uint8_t region; /* as far as the call that made it shows */
    uint8_t protection;
    bool is_shared;
};

/* With only `accounts` set it is empty. Each change is entered in the accounts. */
struct ranges {
    struct accounts *accounts;
    /* Short arrays, none empty and all in order. A tree would take three times the memory. */
    struct range **leaves;
    uint8_t *packed; /* or else all of them, as differences from one to the next */
};

void ranges_clear(struct ranges *ranges);
/* Keeps them in a third of the memory, until they are next used. */
void ranges_pack(struct ranges *ranges);
/* Replaces whatever was there. */
void ranges_map(struct ranges *ranges, struct range range);
void ranges_unmap(struct ranges *ranges, uint64_t start, uint64_t end);
/* Some range that overlaps these addresses, or NULL. */
const struct range *ranges_find(struct ranges *ranges, uint64_t start, uint64_t end);
/* A copy of them all, in order, for the caller to arrfree. */
struct range *ranges_list(struct ranges *ranges);
