/* The daemon's files, in the working folder and within a cap on their size. A disk that is full
 * loses what cannot be written, and nothing else. Any thread may call this. */
#pragma once

#include <jansson.h>

#include "flight/keeper.h"

#define SMALLEST_STORE (64 * KIB)
#define DEFAULT_STORE (256 * MIB)

struct store;

/* `error` is a negative errno. */
bool is_disk_full(int error);

/* Returns NULL after a message. */
struct store *store_new(uint64_t max_size);
/* Prints the alerts that still wait. */
void store_free(struct store *store);
const char *store_path(const struct store *store);

/* Saves a trace, making room by removing the oldest. Returns its path for the caller to free, or
 * NULL after a message, with errno set. */
char *store_trace(struct store *store, const struct summary *summary, const char *occasion,
                  const uint8_t *records);
/* An alert that cannot be written now waits for store_tidy(), and is written as it is by then. */
void store_alert(struct store *store, json_t *alert);
/* Replaces a file whole. It complains only of the first failure in a row. */
void store_replace(struct store *store, const char *path, mode_t mode, const char *text,
                   size_t size);
/* From now on the standard streams go to a file. */
int store_take_log(struct store *store);
void store_tidy(struct store *store);
