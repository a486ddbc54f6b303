#pragma once

#include "model/history.h"

#define LOADED_MAX_SIZE GIB

/* Reads a trace up to `time_limit`. One that is cut or damaged gives what it holds, with a warning.
 * Returns NULL, after a message, for a file that is not a trace or is past a limit. `history` may
 * be NULL. */
struct model *model_load(const char *path, uint64_t time_limit, struct history *history);
/* The same for all of it, whose records are also put in a growable array, up to LOADED_MAX_SIZE. */
struct model *model_load_with_records(const char *path, uint8_t **records);
