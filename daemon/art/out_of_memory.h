/* OutOfMemoryErrors: each once, and with what ran out. */
#pragma once

#include "art/call.h"
#include "ledger/address_space.h"

/* A thread's last one. All zeroes is none. */
struct last_oom {
    uint64_t id;
    uint64_t size; /* of an allocation that ART will try again; else 0 */
    uint32_t stack;
    struct return_point returns_to;
};

void oom_report(struct journal *journal, uint32_t process, struct address_space *space,
                struct last_oom *last, const struct runtime_call *call);

/* `has_room` says whether a mapping of that size could be made. */
enum oom_verdict oom_verdict_of(const char *message, bool has_room);
/* What the failed request needed of the address space. */
uint64_t oom_size_of(const char *message);
