/* tombstone_NN.pb, which debuggerd writes from Android 12 and ApplicationExitInfo returns. */
#pragma once

#include "space/saved_map.h"

bool is_tombstone_proto(const struct saved_input *input);
void tombstone_proto_read(struct saved_file *file, const struct saved_input *input);
