/* Shares out one target's few hardware breakpoints among the plans that want them. */
#pragma once

#include "capture/target.h"

/* For when it has a new library, or has just been chosen. */
void slots_share_out(struct targets *targets, struct target *target);
