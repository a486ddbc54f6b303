#include "cli/thresholds.h"

int take_threshold(const struct command *command, struct thresholds *thresholds, int option,
                   const char *value)
{
    static const struct option options[] = {THRESHOLD_OPTIONS, {.name = "ordinary-size"}};
    const char *name = options[option - OPTION_WARN_USED].name;
    enum risk risk =
        option == OPTION_WARN_USED || option == OPTION_WARN_GAP ? RISK_WARNING : RISK_CRITICAL;

    if (option == OPTION_WARN_USED || option == OPTION_CRITICAL_USED) {
        uint64_t *percent = &thresholds->percent[risk];

        if (!parse_count(value, percent) || !*percent || *percent > 100)
            return usage_error(command, "--%s takes a percentage from 1 to 100, not '%s'", name,
                               value);
        return 0;
    }
    if (!parse_size(value, option == OPTION_ORDINARY_SIZE ? &thresholds->ordinary_size
                                                          : &thresholds->gap[risk]))
        return usage_error(command, "--%s takes a size, such as 64M, not '%s'", name, value);
    return 0;
}
