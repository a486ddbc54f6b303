#pragma once

#include <stddef.h>

/* A copy, for the caller to free, that is valid UTF-8 and cannot steer a terminal: control
 * characters, direction overrides and stray bytes become \xNN. */
char *text_escape(const char *text);
/* The same for JSON, which has its own escapes: only stray bytes become \xNN. */
char *text_to_utf8(const char *text);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* What follows the last slash. */
const char *text_base_name(const char *path);
/* Lower-case hexadecimal, for the caller to free. */
char *text_hex(const void *bytes, size_t size);
/* "pool-12-thread-3" becomes "pool-#-thread-#", which is never longer. */
void text_without_numbers(const char *name, char *pattern);
