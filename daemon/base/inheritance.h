/* The settings that we change for ourselves, and that a command we start must not inherit. */
#pragma once

#include <signal.h>

/* Returns a signalfd for the signals that ask us to stop, and for `more`, which may be NULL. It
 * also blocks those of children and of failed writes, and allows as many open files as there may
 * be. Call it before any thread is started. */
int inheritance_take_signals(const sigset_t *more);
/* Only the last part of that. */
void inheritance_allow_many_files(void);
/* Safe between fork and exec. */
void inheritance_restore(void);
