/* A heap ledger that is driven by hand, with a model of what it writes. */
#pragma once

#include "ledger/heap.h"
#include "support.h"

#define RIG_THREADS 3
#define RIG_SITES 12
#define RIG_SP 0x7000

struct rig {
    struct journal *journal;
    struct heap *heap;
    struct heap_thread threads[RIG_THREADS];
    struct backtrace backtrace;
    struct model *model;
    uint8_t **ticks; /* each batch of records that the model was given */
    uint64_t now;
};

struct rig *rig_new(enum arch arch);
void rig_free(struct rig *rig);

/* `site` picks the stack. A call of `depth` 1 is made inside that thread's call of depth 0. */
void rig_enter(struct rig *rig, int thread, int site, int depth, const char *symbol, uint64_t first,
               uint64_t second);
void rig_return(struct rig *rig, int thread, int depth, uint64_t result);
void rig_malloc(struct rig *rig, int thread, int site, uint64_t size, uint64_t result);
const struct model_book *rig_tick(struct rig *rig);
/* The site of a stack in the model. */
int rig_site_of(const struct rig *rig, uint32_t stack);
