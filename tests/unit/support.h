/* What the unit tests share. */
#pragma once

#include <criterion/criterion.h>
#include <stdio.h>

#include "base/containers.h"
#include "model/model.h"

/* A seeded generator: a failure names its seed, and happens again. */
uint64_t random_next(uint64_t *state);
uint64_t random_below(uint64_t *state, uint64_t bound);

/* A file in memory that holds these bytes. */
int memory_file(const void *bytes, size_t size);
/* A path that opens the descriptor's file afresh. It holds until the next call. */
const char *path_of_fd(int fd);

/* The JSON report with every stack, for the caller to free. */
char *report_of(const struct model *model, bool at_peak);
