/* The syntax of one line of an R8 or ProGuard mapping. */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* A part of a line, with no terminator of its own. */
struct r8_span {
    const char *start;
    size_t length;
};

struct r8_range {
    uint32_t first, last;
    bool is_present;
    bool is_one_number; /* ":7", as an inlined method's caller has, and not ":7:7" */
};

enum r8_line_type {
    R8_LINE_BLANK,
    R8_LINE_COMMENT,
    R8_LINE_CLASS,  /* com.example.Cart -> a: */
    R8_LINE_FIELD,  /* int size -> a */
    R8_LINE_METHOD, /* 1:3:void add(int):40:42 -> a */
};

struct r8_line {
    enum r8_line_type type;
    const char *metadata;     /* a comment's JSON object, or NULL */
    struct r8_span signature; /* a member's type, name and parameters */
    struct r8_span type_name; /* a field's type, or a method's return type */
    struct r8_span name;      /* with its class, if the member came from another */
    struct r8_span obfuscated;
    struct r8_range obfuscated_range, original_range;
};

/* `text` has no trailing white space. Returns NULL, or the cause of a syntax error. */
const char *r8_parse_line(const char *text, struct r8_line *line);
/* Returns NULL if `metadata` is no JSON object, which makes it an ordinary comment. */
json_t *r8_parse_metadata(const char *metadata);
/* For the caller to free. */
char *r8_copy_span(struct r8_span span);
bool r8_is_same_span(struct r8_span a, struct r8_span b);
/* Whether `next` is the method into which that of `line` was inlined. */
bool r8_is_inlined_into(const struct r8_line *line, const struct r8_line *next);
