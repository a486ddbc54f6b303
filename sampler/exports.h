#pragma once

#include "system.h"

/* Libraries that are loaded from now on do not bind to these functions of ours. */
HIDDEN void exports_hide(void *const functions[], size_t function_count);
