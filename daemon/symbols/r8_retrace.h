/* The original frames of an obfuscated one, by the rules of R8's retrace. */
#pragma once

#include "symbols/r8_mapping.h"

struct r8_frame {
    char *function; /* "package.Class.method", or "package.Class.first|second" if it is ambiguous */
    char *file;     /* NULL if unknown */
    uint64_t line;  /* 0 if unknown */
};

struct r8_retrace {
    struct r8_frame *frames; /* an array, from the innermost inlined method outwards */
    bool is_synthesized;     /* the last of `frames` is the compiler's, and in no source file */
    /* Where in an outline the frame is, or 0. The caller's lines depend on it. */
    uint64_t outline_position;
};

/* `outline_position` is that of the frame which `obfuscated` called. If the mapping lacks the
 * frame's class, the result has no frames. */
struct r8_retrace r8_retrace_frame(struct r8_mapping *mapping, const struct r8_frame *obfuscated,
                                   uint64_t outline_position);
void r8_retrace_clear(struct r8_retrace *retrace);
