/* Messages on standard error. Their text is escaped, so they may quote a target's names. */
#pragma once

/* Prints the message and returns `error`, so that a failure is reported and returned at once. */
[[gnu::format(printf, 2, 3)]] int log_error(int error, const char *format, ...);
/* The same for the present errno, whose text is appended. Returns it negated. */
[[gnu::format(printf, 1, 2)]] int log_errno(const char *format, ...);
[[gnu::format(printf, 1, 2)]] void log_warning(const char *format, ...);
/* Progress, with no prefix. */
[[gnu::format(printf, 1, 2)]] void log_info(const char *format, ...);
/* From now on each message begins with the date and time. */
void log_with_times(void);
