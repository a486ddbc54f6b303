/* A process's figures over time, drawn in characters. */
#pragma once

#include <stdio.h>

#include "model/story.h"

void print_history(FILE *out, const struct story *story, int width, bool has_unicode);
/* The holders of one kind, by what they have gained in the last minute. Returns whether any was. */
bool print_growing(FILE *out, const struct story *story, enum kind kind, const char *title);
