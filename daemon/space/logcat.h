/* The prefixes that logcat, in each of its formats, and Android Studio put before a message. */
#pragma once

#include <sys/types.h>

/* All zeroes is the state before the first line. */
struct logcat_parser {
    pid_t pid, tid; /* of the last message; 0 where the format omits them */
    enum {
        CONTINUATION_NONE,
        CONTINUATION_ANY_LINE,
        CONTINUATION_INDENTED_LINE
    } continuation;
};

/* Returns the message within `line`, or NULL if `line` is not from a log. It may shorten `line`,
 * which must still have its indentation. */
char *logcat_parse_line(struct logcat_parser *parser, char *line);
