#pragma once

#include "space/snapshot.h"

/* Draws the address space, lowest address first, as a string of letters. A 32-bit one is to scale.
 * In a 64-bit one the large gaps are squeezed, or nothing else would show. */
void picture_draw(char cells[PICTURE_CELLS + 1], const struct span *spans, uint64_t top);
