/* A file of known leaks, in LeakSanitizer's format: `leak:PATTERN` lines, and `#` comments. */
#pragma once

#include <stdint.h>

struct suppression {
    char *pattern;
    unsigned line_number;
    /* What it has suppressed. The user of the list counts these. */
    uint64_t leak_count, bytes;
};

struct suppression_list {
    struct suppression *entries; /* an stb_ds array, in the file's order */
};

/* Appends the patterns of the file at `path`. Returns a negative errno after a message. */
int suppressions_read(struct suppression_list *list, const char *path);
void suppressions_clear(struct suppression_list *list);

/* The first entry whose pattern occurs in `name`, or NULL. `*` matches any text, a leading `^` the
 * start of `name` and a trailing `$` its end. Any other `$` is literal, as in `Outer$Inner`. */
struct suppression *suppressions_match(const struct suppression_list *list, const char *name);
