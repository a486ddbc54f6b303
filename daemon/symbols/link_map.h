/* The list of loaded libraries that a dynamic loader keeps for debuggers. */
#pragma once

#include <sys/types.h>

#include "base/arch.h"

/* The path of the library whose image holds `address`, which must lie before its dynamic segment,
 * for the caller to free. NULL if the list has none, or cannot be read through `memory_fd`. */
char *link_map_find_library(pid_t tid, int memory_fd, const struct abi *abi, uint64_t address,
                            uint64_t *bias);
