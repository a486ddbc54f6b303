#include "cli/commands.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/units.h"

#define SMALLEST_RING (64 * KIB)
#define LARGEST_RING GIB

int usage_error(const struct command *command, const char *format, ...)
{
    char mistake[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(mistake, sizeof(mistake), format, args);
    va_end(args);
    return log_error(EXIT_USAGE, "%s; see memtraced %s%s--help", mistake,
                     command ? command->name : "", command ? " " : "");
}

int next_option(const struct command *command, int argc, char **argv, const char *letters,
                const struct option *options)
{
    opterr = 0;
    int option = getopt_long(argc, argv, letters, options, NULL);

    if (option == 'h') {
        fputs(command->help, stdout);
        exit(EXIT_SUCCESS);
    }
    if (option == ':')
        exit(usage_error(command, "%s needs a value", argv[optind - 1]));
    if (option == '?' && optopt && argv[optind - 1][1] != '-')
        exit(usage_error(command, "there is no option -%c", optopt));
    if (option == '?')
        exit(usage_error(command, "there is no option %s", argv[optind - 1]));
    return option;
}

int take_pid(const struct command *command, const char *value, pid_t *pid)
{
    uint64_t number;

    if (!parse_count(value, &number) || !number || number > INT32_MAX)
        return usage_error(command, "--pid takes a process id, not '%s'", value);
    *pid = (pid_t)number;
    return 0;
}

int take_limit(const struct command *command, const char *option, const char *value, size_t *limit)
{
    uint64_t number;

    if (!parse_count(value, &number))
        return usage_error(command, "%s takes a count, not '%s'", option, value);
    *limit = number && number < SIZE_MAX ? (size_t)number : SIZE_MAX;
    return 0;
}

int take_seconds(const struct command *command, const char *option, const char *value, uint64_t *ns)
{
    if (!parse_seconds(value, ns) || !*ns)
        return usage_error(command, "%s takes seconds above 0, not '%s'", option, value);
    return 0;
}

int take_ring_size(const struct command *command, const char *value, uint64_t *size)
{
    if (!parse_size(value, size) || !powerof2(*size) || *size < SMALLEST_RING ||
        *size > LARGEST_RING)
        return usage_error(command, "--ring-size takes a power of two from 64K to 1G, not '%s'",
                           value);
    return 0;
}

int take_stack_table(const struct command *command, const char *value, uint32_t *nodes)
{
    uint64_t number;

    if (!parse_count(value, &number) || !number || number > INT32_MAX)
        return usage_error(command, "--stack-table takes a count above 0, not '%s'", value);
    *nodes = (uint32_t)number;
    return 0;
}

char *absolute_path(const char *path)
{
    char *here = *path == '/' ? NULL : getcwd(NULL, 0);
    char *whole = must_format("%s%s%s", here ?: "", here ? "/" : "", path);

    free(here);
    return whole;
}
