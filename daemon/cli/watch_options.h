/* The options that `daemon` and `top` share. */
#pragma once

#include "cli/thresholds.h"
#include "flight/watch.h"

struct watch_settings {
    struct watch_options options;
    const char *state_folder;
};

enum {
    OPTION_STATE_DIR = 2000,
    OPTION_GROWTH_TIME,
    OPTION_WATCH_RING_SIZE,
    OPTION_WATCH_STACK_TABLE
};

#define WATCH_LETTERS "p:n:x:"
/* clang-format off */
#define WATCH_OPTIONS \
    {"state-dir", required_argument, NULL, OPTION_STATE_DIR}, \
    {"pid", required_argument, NULL, 'p'}, \
    {"name", required_argument, NULL, 'n'}, \
    {"exclude", required_argument, NULL, 'x'}, \
    {"growth-time", required_argument, NULL, OPTION_GROWTH_TIME}, \
    {"ring-size", required_argument, NULL, OPTION_WATCH_RING_SIZE}, \
    {"stack-table", required_argument, NULL, OPTION_WATCH_STACK_TABLE}, \
    {"ordinary-size", required_argument, NULL, OPTION_ORDINARY_SIZE}, \
    THRESHOLD_OPTIONS
/* clang-format on */

#define WATCH_HELP                                                                          \
    "      --state-dir DIR     the daemon's socket, alerts, metrics and traces (default:\n" \
    "                          /var/lib/memtraced; on Android /data/local/tmp/memtraced)\n" \
    "  -p, --pid PID           only this process; may be repeated\n"                        \
    "  -n, --name GLOB         only these, by package or program name; may be repeated\n"   \
    "  -x, --exclude GLOB      not these; may be repeated\n"

#define WATCH_TUNING_HELP                                                                          \
    "      --growth-time SECONDS\n"                                                                \
    "                          how long growth must last to be flagged (default: 10; 0 for "       \
    "never)\n"                                                                                     \
    "      --ring-size SIZE    the kernel's buffer: a power of two from 64K to 1G (default: 4M)\n" \
    "      --stack-table N     the most entries in a process's tree of stacks (default: "          \
    "250000)\n" THRESHOLD_HELP ORDINARY_SIZE_HELP

struct watch_settings default_watch_settings(void);
/* Returns 0, or EXIT_USAGE after a message. */
int take_watch_option(const struct command *command, struct watch_settings *settings, int option,
                      const char *value);
