#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/blocked_output.h"
#include "base/text.h"

static _Atomic bool has_times;

void log_with_times(void)
{
    has_times = true;
}

[[gnu::format(printf, 3, 0)]] static void print_line(const char *prefix, const char *cause,
                                                     const char *format, va_list args)
{
    char message[4096], date[32] = "";
    time_t now = time(NULL);
    struct tm parts;

    if (has_times)
        strftime(date, sizeof(date), "%FT%TZ ", gmtime_r(&now, &parts));

    vsnprintf(message, sizeof(message), format, args);
    char *safe = text_escape(message);
    if (wait_for_stderr())
        fprintf(stderr, "%s%s%s%s%s\n", date, prefix, safe, cause ? ": " : "", cause ? cause : "");
    free(safe);
}

#define PRINT_LINE(prefix, cause, format)        \
    do {                                         \
        va_list args;                            \
        va_start(args, format);                  \
        print_line(prefix, cause, format, args); \
        va_end(args);                            \
    } while (0)

int log_error(int error, const char *format, ...)
{
    PRINT_LINE("memtraced: ", NULL, format);
    return error;
}

int log_errno(const char *format, ...)
{
    int error = errno;

    PRINT_LINE("memtraced: ", strerror(error), format);
    return error ? -error : -EIO;
}

void log_warning(const char *format, ...)
{
    PRINT_LINE("memtraced: warning: ", NULL, format);
}

void log_info(const char *format, ...)
{
    PRINT_LINE("", NULL, format);
}
