/* What the fuzzers share. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/containers.h"
#include "cli/commands.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

/* One file in memory, which each call overwrites. */
#define INPUT_FD 100
#define INPUT_PATH "/proc/self/fd/100"

static inline void write_input(const void *data, size_t size)
{
    int fd = memfd_create("input", 0);

    REQUIRE(write(fd, data, size) == (ssize_t)size && dup2(fd, INPUT_FD) == INPUT_FD);
    close(fd);
}

/* As from the command line. `words` has spaces between the arguments. */
static inline void run_command(const struct command *command, const char *words)
{
    char *line = must_format("%s %s", command->name, words), **argv = NULL;

    for (char *rest = line; rest;)
        arrput(argv, strsep(&rest, " "));
    arrput(argv, NULL);
    optind = 0;
    REQUIRE(command->run((int)arrlen(argv) - 1, argv) != EXIT_USAGE);
    arrfree(argv);
    free(line);
}
