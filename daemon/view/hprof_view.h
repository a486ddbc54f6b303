/* What a heap dump tells, for people and for scripts. */
#pragma once

#include <stdio.h>

#include "hprof/heap_growth.h"

struct hprof_options {
    size_t max_rows;                  /* of each list of the text */
    size_t max_steps;                 /* of a path; 0 for the view's default */
    const struct heap_growth *growth; /* since a base dump; may be NULL */
};

void hprof_text(FILE *out, struct analysis *analysis, const struct hprof_options *options);
void hprof_json(FILE *out, struct analysis *analysis, const struct hprof_options *options);

/* These are for the caller to free. A class is a "java.lang.Class<NAME>". */
char *hprof_type_name(const struct dump *dump, uint32_t object);
/* `thread` may be NULL. */
char *hprof_format_root(enum root_kind kind, const char *thread);
/* "Class.field", or words for an array's element or a root. */
char *hprof_format_reference(const struct analysis *analysis, struct reference reference);

extern const char *const hprof_heap_names[HEAP_KIND_COUNT];
extern const char *const hprof_state_names[];
