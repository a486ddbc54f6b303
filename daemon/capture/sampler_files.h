/* The samplers that are inside our binary, as files that a loader can open. */
#pragma once

#include <stdint.h>

const char *sampler_default_folder(void);
/* Writes 32/ and 64/ there, for every user to read. Returns what LD_PRELOAD must hold, for the
 * caller to free; or NULL after a message. `bits` matters only on Android, whose loader cannot
 * choose. */
char *sampler_install(const char *folder, unsigned bits);
/* Installs it, and sets our environment so that `command` and all that it starts will load it. */
int sampler_preload(const char *command, uint64_t interval);
