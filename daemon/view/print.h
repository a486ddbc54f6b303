/* Printing for people. Whatever a target named is escaped here, so callers need not. */
#pragma once

#include <stdio.h>

#include "model/model.h"

/* Prints one line and its newline. */
[[gnu::format(printf, 2, 3)]] void print_line(FILE *out, const char *format, ...);
void print_stack(FILE *out, const struct model *model, uint64_t stack, enum kind kind,
                 size_t max_frames);
