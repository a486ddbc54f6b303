/* The Java heap: its size after each collection, and its large objects. */
#pragma once

#include "art/call.h"
#include "ledger/accounts.h"
#include "ledger/blocks.h"

struct java_heap {
    struct journal *journal;
    struct accounts *large_accounts;
    struct blocks large_objects;
    struct risk_record risk;
    struct collection_record last;
    uint64_t collections;
    unsigned full_in_a_row;
};

void java_heap_init(struct java_heap *heap, struct journal *journal, uint32_t process);
void java_heap_clear(struct java_heap *heap);

void java_heap_collected(struct java_heap *heap, const struct runtime_call *call);
/* `origin` gives the stack, thread and time. */
void java_heap_add_large(struct java_heap *heap, uint64_t object, uint64_t size,
                         const struct runtime_call *origin);
void java_heap_remove_large(struct java_heap *heap, uint64_t object);
