#define STB_DS_IMPLEMENTATION
#include "base/containers.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void out_of_memory(void)
{
    /* A trace is valid up to its last chunk, and probes end with us: leaving is safe. */
    fputs("memtraced: out of memory\n", stderr);
    quick_exit(EXIT_FAILURE);
}

static void *checked(void *block)
{
    if (!block)
        out_of_memory();
    return block;
}

void *must_realloc(void *block, size_t size)
{
    return checked(realloc(block, size ? size : 1));
}

void *must_calloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

char *must_strdup(const char *text)
{
    return checked(strdup(text));
}

char *must_format(const char *format, ...)
{
    char *text;
    va_list args;

    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return checked(length < 0 ? NULL : text);
}

FILE *must_open_text(char **text, size_t *size)
{
    return checked(open_memstream(text, size));
}
