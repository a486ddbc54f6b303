/* Each command gets its own name as argv[0], and returns the exit status. */
#pragma once

#include <getopt.h>
#include <stdint.h>
#include <sys/types.h>

#define EXIT_USAGE 2

struct command {
    const char *name;
    const char *summary;
    const char *help;
    int (*run)(int argc, char **argv);
};

extern const struct command record_command, report_command, export_command, sampler_command,
    va_command, hprof_command, daemon_command, top_command, doctor_command;

/* Prints the mistake and where to find help. Returns EXIT_USAGE. */
[[gnu::format(printf, 2, 3)]] int usage_error(const struct command *command, const char *format,
                                              ...);

/* getopt_long, less the options that need no code of the command's own: it prints the help for
 * 'h' and complains of a wrong option, and in both cases exits. */
int next_option(const struct command *command, int argc, char **argv, const char *letters,
                const struct option *options);

/* These return 0, or EXIT_USAGE after a message. A limit of 0 means none. */
int take_pid(const struct command *command, const char *value, pid_t *pid);
int take_limit(const struct command *command, const char *option, const char *value, size_t *limit);
int take_seconds(const struct command *command, const char *option, const char *value,
                 uint64_t *ns);
int take_ring_size(const struct command *command, const char *value, uint64_t *size);
int take_stack_table(const struct command *command, const char *value, uint32_t *nodes);
/* For the caller to free. */
char *absolute_path(const char *path);
