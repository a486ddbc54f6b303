/* Splits a text file into lines, and routes each to the reader of its section or log stream. */
#pragma once

#include "space/text_section.h"

void saved_text_read(struct saved_file *file, const struct saved_input *input);
