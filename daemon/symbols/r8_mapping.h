/* The mapping.txt of R8 or ProGuard. Reading it checks every line and indexes the classes. A
 * class's members are parsed when they are first asked for, since a trace needs few of them. */
#pragma once

#include "symbols/r8_line.h"

/* One line about a method. Consecutive ones with the same obfuscated range are an inline chain,
 * from the innermost inlined method outwards. */
struct r8_method_line {
    struct r8_line syntax;
    json_t *outline_positions; /* at an outline's call site: from the outline's lines to ours */
    bool is_synthesized;
    bool is_outline;
};

struct r8_mapping;

/* Returns NULL after a message. */
struct r8_mapping *r8_mapping_read(const char *path);
void r8_mapping_free(struct r8_mapping *mapping);

/* These take obfuscated names, and return NULL if the mapping does not tell. The results belong to
 * the mapping. */
const char *r8_class_name(struct r8_mapping *mapping, const char *obfuscated);
/* Several fields may have one obfuscated name. `descriptor` is the first letter of the field's
 * descriptor in the obfuscated program, with 'L' for arrays too, or 0 if it is unknown. All fields
 * that fit it are given, as "first|second". */
const char *r8_find_field_name(struct r8_mapping *mapping, const char *class_name,
                               const char *field, char descriptor);
/* An array of the lines of all methods with that name, in the file's order. */
const struct r8_method_line *r8_find_method_lines(struct r8_mapping *mapping,
                                                  const char *class_name, const char *method);

/* This takes a class's original name. */
const char *r8_find_source_file(struct r8_mapping *mapping, const char *original_class);
