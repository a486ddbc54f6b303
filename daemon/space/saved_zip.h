/* The entries of a zip archive, such as a bugreport, that may hold memory maps. */
#pragma once

#include "space/saved_map.h"

typedef void saved_entry_reader(struct saved_file *file, const struct saved_input *entry);

bool is_zip_archive(const struct saved_input *input);
/* Calls `read_entry` for each such entry. Returns a negative errno after a message. */
int saved_zip_read(struct saved_file *file, const struct saved_input *input,
                   saved_entry_reader *read_entry);
