/* Names the fault in a release that the allocator has rejected. */
#pragma once

#include "ledger/blocks.h"
#include "ledger/heap_functions.h"

enum chunk_format {
    CHUNK_FORMAT_NONE,
    CHUNK_FORMAT_SCUDO,
    CHUNK_FORMAT_ANDROID_SCUDO, /* aligned to 16 bytes at both word sizes */
    CHUNK_FORMAT_OLD_SCUDO,     /* the one before "standalone" */
};

/* All that was known when a block was handed back. */
struct release {
    const struct heap_function *function;
    struct heap_request request;
    struct block block;       /* has no account if the address was not live */
    struct freed_block first; /* has an address if it had been freed before */
    enum chunk_format chunk_format;
    bool has_header;
    uint64_t words_below[2];
};

struct heap_verdict {
    enum heap_error_kind kind;
    struct block block; /* the one that the pointer belongs to, if known */
    bool header_proves_it;
    char explanation[256];
};

struct heap_verdict heap_error_explain(const struct release *release, const struct abi *abi,
                                       const struct blocks *blocks, bool saw_every_block);
