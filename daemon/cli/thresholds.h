/* The options that set when an address space counts as at risk. */
#pragma once

#include "cli/commands.h"
#include "space/risk.h"

enum {
    OPTION_WARN_USED = 1000,
    OPTION_CRITICAL_USED,
    OPTION_WARN_GAP,
    OPTION_CRITICAL_GAP,
    OPTION_ORDINARY_SIZE,
};

/* clang-format off */
#define THRESHOLD_OPTIONS \
    {"warn-used", required_argument, NULL, OPTION_WARN_USED}, \
    {"critical-used", required_argument, NULL, OPTION_CRITICAL_USED}, \
    {"warn-gap", required_argument, NULL, OPTION_WARN_GAP}, \
    {"critical-gap", required_argument, NULL, OPTION_CRITICAL_GAP}
/* clang-format on */

#define THRESHOLD_HELP                                                                 \
    "      --warn-used PERCENT, --critical-used PERCENT\n"                             \
    "                          the risk by bytes or mappings used (default: 76, 90)\n" \
    "      --warn-gap SIZE, --critical-gap SIZE\n"                                     \
    "                          the risk by the largest gap (default: 128M, 32M)\n"

#define ORDINARY_SIZE_HELP         \
    "      --ordinary-size SIZE\n" \
    "                          refusing a mapping up to this size is critical (default: 256M)\n"

/* Returns 0, or EXIT_USAGE after a message. */
int take_threshold(const struct command *command, struct thresholds *thresholds, int option,
                   const char *value);
