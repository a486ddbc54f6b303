#include "base/text.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistr.h>

#include "base/containers.h"

static bool steers_terminal(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static char *escape(const char *text, bool keep_controls)
{
    char *copy = must_realloc(NULL, strlen(text) * 4 + 1);
    char *out = copy;

    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        ucs4_t code;
        /* The C library's decoders need a UTF-8 locale, which a device does not have. */
        int length = u8_strmbtouc(&code, at);

        if (length > 0 && (keep_controls || !steers_terminal(code))) {
            out = mempcpy(out, at, (size_t)length);
            at += length;
        } else {
            out += sprintf(out, "\\x%02x", *at++);
        }
    }
    *out = '\0';
    return copy;
}

char *text_escape(const char *text)
{
    return escape(text, false);
}

char *text_to_utf8(const char *text)
{
    return escape(text, true);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);

    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

char *text_hex(const void *bytes, size_t size)
{
    char *hex = must_calloc(size * 2 + 1, 1);

    for (size_t i = 0; i < size; i++)
        sprintf(hex + 2 * i, "%02x", ((const unsigned char *)bytes)[i]);
    return hex;
}

void text_without_numbers(const char *name, char *pattern)
{
    for (; *name; name++) {
        if (!isdigit((unsigned char)*name))
            *pattern++ = *name;
        else if (!isdigit((unsigned char)name[1]))
            *pattern++ = '#';
    }
    *pattern = '\0';
}
