/* One of ART's two tables of global references. It aborts the process at 51,200 entries. */
#pragma once

#include "base/hot_table.h"
#include "ledger/accounts.h"

#define REFERENCE_STEP 512

struct reference_table {
    struct journal *journal;
    struct accounts *accounts;
    struct hot_table owners; /* the account of each handle */
    struct risk_record risk;
    uint64_t count;
    bool lacks_handles;
    /* When the count last rose to each multiple of the step. */
    uint64_t reached_ns[JNI_TABLE_SIZE / REFERENCE_STEP + 1];
};

void reference_table_init(struct reference_table *table, struct journal *journal, uint32_t process,
                          enum kind kind);
void reference_table_clear(struct reference_table *table);

void reference_add(struct reference_table *table, uint64_t handle, uint32_t stack, uint32_t thread,
                   uint64_t time_ns);
bool reference_is_live(const struct reference_table *table, uint64_t handle);
/* One that we never saw being made is ignored. */
void reference_delete(struct reference_table *table, uint64_t handle, uint64_t time_ns);
/* The same where handles are not seen. */
void reference_count_up(struct reference_table *table, uint32_t stack, uint32_t thread,
                        uint64_t time_ns);
void reference_count_down(struct reference_table *table, uint64_t time_ns);
