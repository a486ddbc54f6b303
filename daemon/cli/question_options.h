/* The options that `report` and `export` share. */
#pragma once

#include "cli/commands.h"
#include "model/study.h"

enum {
    OPTION_AT = 3000,
    OPTION_SINCE,
    OPTION_BASE,
    OPTION_KIND,
    OPTION_FRAME,
    OPTION_SYMBOLS,
    OPTION_MAPPING,
    OPTION_BASE_MAPPING
};

#define QUESTION_LETTERS "p:n:"
/* clang-format off */
#define QUESTION_OPTIONS \
    {"at", required_argument, NULL, OPTION_AT}, \
    {"since", required_argument, NULL, OPTION_SINCE}, \
    {"base", required_argument, NULL, OPTION_BASE}, \
    {"pid", required_argument, NULL, 'p'}, \
    {"name", required_argument, NULL, 'n'}, \
    {"kind", required_argument, NULL, OPTION_KIND}, \
    {"frame", required_argument, NULL, OPTION_FRAME}, \
    {"symbols", required_argument, NULL, OPTION_SYMBOLS}, \
    {"mapping", required_argument, NULL, OPTION_MAPPING}, \
    {"base-mapping", required_argument, NULL, OPTION_BASE_MAPPING}
/* clang-format on */

#define QUESTION_HELP                                                                             \
    "      --at SECONDS|peak   that moment instead of the end\n"                                  \
    "      --since SECONDS     what has changed after that moment\n"                              \
    "      --base OTHER_FILE   what differs from that trace, matching stacks by name\n"           \
    "  -p, --pid PID           only this process; may be repeated, as may the next three\n"       \
    "  -n, --name GLOB         only these, by package or program name\n"                          \
    "      --kind KIND         only native, mmap, bitmap, java_large, jni_global or jni_weak\n"   \
    "      --frame TEXT        only stacks with this in a function, file or library; or a glob\n" \
    "      --symbols DIR       name frames from the unstripped files under DIR, by build id\n"    \
    "      --mapping FILE      undo the obfuscation of Java frames, by R8's mapping.txt\n"        \
    "      --base-mapping FILE the same for the base\n"

#define NO_QUESTION ((struct question){.at = NO_TIME, .since = NO_TIME})

/* These return 0, or EXIT_USAGE after a message. */
int take_question_option(const struct command *command, struct question *question, int option,
                         const char *value);
int check_question(const struct command *command, const struct question *question);
/* One of a NULL-ended list of words. */
int take_choice(const struct command *command, const char *option, const char *value,
                const char *const choices[], int *choice);
void question_clear(struct question *question);
