#include <libelf.h>
#include <stdio.h>
#include <string.h>

#include "base/containers.h"
#include "base/log.h"
#include "cli/commands.h"

#define VERSION "0.1.0"

static const struct command *const commands[] = {
    &top_command, &daemon_command, &record_command,  &report_command, &export_command,
    &va_command,  &hprof_command,  &sampler_command, &doctor_command};

static void print_help(FILE *out)
{
    fputs("usage: memtraced COMMAND [OPTIONS]\n\n"
          "Tells what is filling a process's memory, and which code did it.\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nmemtraced COMMAND --help says more. Sizes take K, M and G.\n", out);
}

static int run(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (argc == 3 && !strcmp(argv[1], "help"))
        return run(3, (char *[]){argv[0], argv[2], "--help", NULL});
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (!strcmp(argv[1], commands[i]->name))
            return commands[i]->run(argc - 1, argv + 1);
    }
    if (!strcmp(argv[1], "--version"))
        puts("memtraced " VERSION);
    else if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
        print_help(stdout);
    else
        return usage_error(NULL, "there is no command '%s'", argv[1]);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    elf_version(EV_CURRENT);
    int status = run(argc, argv);

    if (fflush(stdout) || ferror(stdout)) {
        log_errno("cannot write to standard output");
        return EXIT_FAILURE;
    }
    return status;
}
