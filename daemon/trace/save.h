/* Writes records that are in memory as a trace file. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SAVED_TRACE_PATTERN "flight-*.mtrace"

/* A name that is free in `folder`, and safe in a shell whatever the process is called. For the
 * caller to free. */
char *trace_save_name(const char *folder, const char *process, uint64_t pid, const char *occasion);
/* Whole or not at all. Returns a negative errno after a message. */
int trace_save(const char *path, const uint8_t *records, size_t size);
