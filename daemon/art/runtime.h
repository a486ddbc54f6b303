/* One process's ART and bitmap libraries: hands each call to the ledger that it concerns. */
#pragma once

#include "art/call.h"
#include "art/throttle.h"
#include "ledger/address_space.h"

struct runtime;

struct runtime *runtime_new(struct journal *journal, uint32_t process, struct address_space *space);
void runtime_free(struct runtime *runtime);

/* The probes for these measures are live. `is_late` says that earlier calls were missed. */
void runtime_measure(struct runtime *runtime, unsigned measures, bool is_late);
void runtime_stop_measuring(struct runtime *runtime, unsigned measures);
/* The process has a bitmap library, so a non-movable array is pixels only if that says so. */
void runtime_has_graphics(struct runtime *runtime);

/* Returns whether the state of the throttle on references has changed. */
bool runtime_handle(struct runtime *runtime, const struct runtime_call *call);
enum throttle_state runtime_throttle(const struct runtime *runtime);

/* How many references, or bytes of bitmaps or Java heap, there are; 0 for any other subject. */
uint64_t runtime_amount(const struct runtime *runtime, enum subject subject);
/* What the Java heap lets that amount grow to; 0 if it has no say. */
uint64_t runtime_heap_limit(const struct runtime *runtime, enum subject subject);
/* The thread has ended, or some of its events were lost. */
void runtime_forget_thread(struct runtime *runtime, uint32_t tid);
/* `memory_fd` reads the process's memory. */
void runtime_flush(struct runtime *runtime, int memory_fd, uint64_t time_ns);
