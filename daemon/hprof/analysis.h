/* All that a heap dump tells. */
#pragma once

#include "hprof/bitmaps.h"
#include "hprof/census.h"
#include "hprof/leaks.h"
#include "hprof/loaders.h"
#include "symbols/r8_mapping.h"

/* Each may be NULL. */
struct analysis_options {
    const char *class; /* a full name, its last parts, or a glob */
    struct r8_mapping *mapping;
    struct suppression_list *suppressions; /* whose counts the analysis sets */
};

struct analysis {
    struct dump *dump;
    struct graph graph;
    struct paths paths;
    struct retention retention;
    struct census census;

    const char *asked_class; /* may be NULL */
    bool knows_asked_class;
    struct holding asked, leaks, largest;
    struct leak_set leak_set; /* with a class, only what was suppressed */
    const struct suppression_list *suppressions;
    struct contents *contents; /* of each group of the largest */
    char *doubt;               /* why some leaks could not be looked for; may be NULL */
    struct dump_bitmaps bitmaps;
    struct reloaded *reloaded;
};

/* Takes the file over. Returns NULL after a message. */
struct analysis *analysis_new(struct dump_file *file, struct analysis_options options);
void analysis_free(struct analysis *analysis);

/* The instances of the class that was asked for, or else the leaks. */
static inline const struct holding *analysis_get_subjects(const struct analysis *analysis)
{
    return analysis->asked_class ? &analysis->asked : &analysis->leaks;
}
