/* Tells what each mapping is for: by its name, or failing that by its shape and its neighbours. */
#pragma once

#include "space/region_names.h"
#include "space/snapshot.h"

#define LABEL_ANONYMOUS "anonymous memory"

/* One span per mapping of user space, as an array for the caller to arrfree. */
struct span *regions_classify(struct snapshot *snapshot);
