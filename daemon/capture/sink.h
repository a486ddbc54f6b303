/* Where the drain's records go. One thread compresses and writes them and keeps a model of them.
 * Another names frames, since reading debug information can take longer than we may be behind. */
#pragma once

#include "base/output_file.h"
#include "ledger/stack_table.h"
#include "model/model.h"

struct sink;

/* Returns NULL after a message. */
struct sink *sink_new(struct output_file *file, uint64_t start_ns);
/* Waits for all that was handed in, then closes the trace. Returns the first error in writing. */
int sink_finish(struct sink *sink);
void sink_free(struct sink *sink);

/* Takes both growable arrays over, and never waits. */
void sink_write(struct sink *sink, uint8_t *records, struct frame *frames_to_name);
bool sink_failed(const struct sink *sink);

const struct model *sink_lock_model(struct sink *sink);
void sink_unlock_model(struct sink *sink);
