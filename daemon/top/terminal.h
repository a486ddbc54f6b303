/* The terminal, by way of curses. However we end, it is left as it was found. */
#pragma once

#include <signal.h>

#define NCURSES_WIDECHAR 1
#include <curses.h>

enum ink {
    INK_PLAIN,
    INK_RED,
    INK_GREEN,
    INK_YELLOW,
    INK_BLUE,
    INK_MAGENTA,
    INK_CYAN,
    INK_COUNT
};

/* The signals that terminal_on_signal() must be told of. */
void terminal_signals(sigset_t *signals);
/* From now on messages wait, so as not to spoil the screen, and are printed when it is closed. */
void terminal_hold_messages(void);
/* Returns a negative errno after a message. */
int terminal_open(void);
void terminal_close(void);
/* Returns false for a signal that is not the terminal's. */
bool terminal_on_signal(int signal);
/* The latest message if it is new, for the caller to free; or NULL. */
char *terminal_take_message(void);

bool terminal_has_unicode(void);
/* Nothing on a terminal without colour. */
attr_t terminal_ink(enum ink ink);

enum cut {
    CUT_END,
    CUT_START
};

/* Fills `width` cells from the cursor with text that may be a target's. What does not fit is left
 * out, with a mark. */
void terminal_put(const char *text, int width, enum cut cut);
/* The same without a mark: returns how many bytes of the text, which must be escaped, were shown.
 */
size_t terminal_fit(const char *escaped, int width);
/* A copy for the caller to free, which this terminal shows as it is. Newlines stay. */
char *terminal_escape(const char *text);
