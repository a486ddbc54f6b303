/* Tells how far long work has come, on standard error. Work that ends within a second says nothing.
 */
#pragma once

#include <stdint.h>

/* Cheap enough for a loop. `total` is 0 if it is not known. */
void progress_show(const char *activity, uint64_t done, uint64_t total);

/* For a loop of millions of short steps: it looks at the clock only now and then. */
static inline void progress_show_seldom(const char *activity, uint64_t done, uint64_t total)
{
    static uint16_t calls;

    if (!++calls)
        progress_show(activity, done, total);
}

/* Takes the line off a terminal. */
void progress_hide(void);
