#include "cli/watch_options.h"

#include "service/state_folder.h"

struct watch_settings default_watch_settings(void)
{
    return (struct watch_settings){watch_defaults(), state_folder_default()};
}

int take_watch_option(const struct command *command, struct watch_settings *settings, int option,
                      const char *value)
{
    struct watch_options *options = &settings->options;

    switch (option) {
    case OPTION_STATE_DIR:
        settings->state_folder = value;
        return *value ? 0 : usage_error(command, "--state-dir takes a folder");
    case 'p':
        return take_pid(command, value, arraddnptr(options->selection.pids, 1));
    case 'n':
        arrput(options->selection.names, value);
        return 0;
    case 'x':
        arrput(options->selection.excluded, value);
        return 0;
    case OPTION_GROWTH_TIME:
        if (!parse_seconds(value, &options->growth_time_ns) ||
            (options->growth_time_ns && options->growth_time_ns < NS_PER_SECOND))
            return usage_error(command, "--growth-time takes 0, or seconds from 1 up, not '%s'",
                               value);
        return 0;
    case OPTION_WATCH_RING_SIZE:
        return take_ring_size(command, value, &options->ring_size);
    case OPTION_WATCH_STACK_TABLE:
        return take_stack_table(command, value, &options->max_stack_nodes);
    default:
        return take_threshold(command, &options->thresholds, option, value);
    }
}
