/* Finds the nameless mappings of Android's C library by their layout. */
#pragma once

#include "space/snapshot.h"

bool uses_bionic(const struct maps *maps);

/* Each of these classifies elements of the array `spans`. The first two apply to 64-bit maps. */
void find_scudo_reserve(struct span *spans, const struct maps *maps);
void find_shadow_call_stacks(struct span *spans);
/* Requires that the thread stacks are classified. */
void find_upper_stack_guards(struct span *spans);
