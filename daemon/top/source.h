/* Where `top` gets its figures: a daemon, a watch of its own, or a trace file. */
#pragma once

#include <stdio.h>

#include "flight/watch.h"
#include "model/story.h"

struct source {
    const struct source_kind *kind;
    struct selection selection;
    const char *title;
    int wake_fd; /* readable when it is worth asking ahead of time; or -1 */
    /* A file is shown as of `time`, which the viewer sets. */
    bool is_file;
    uint64_t time, start, length;
};

struct source_kind {
    /* Replaces what the array holds. Returns NULL, or what has gone wrong. */
    const char *(*summaries)(struct source *source, struct summary **summaries);
    /* Holds until the next call. NULL if the process has gone. */
    const struct story *(*story)(struct source *source, uint64_t id);
    /* Both return what to tell the user, for the caller to free. A file has neither. */
    char *(*save)(struct source *source, const struct summary *summary);
    char *(*trace)(struct source *source, const struct summary *summary, bool is_on);
    int (*print_json)(struct source *source, FILE *out, const struct summary *summaries);
    void (*free)(struct source *source);
};

/* Both return NULL after a message. A watch that is only for one look attaches no probe. */
struct source *live_source_new(const char *state_folder, const struct watch_options *options,
                               bool is_one_look);
struct source *file_source_new(const char *path, const struct selection *selection);

/* Those that the selection has. */
const char *source_summaries(struct source *source, struct summary **summaries);
