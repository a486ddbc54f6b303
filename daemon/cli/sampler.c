#include "base/containers.h"
#include "base/log.h"
#include "capture/sampler_files.h"
#include "cli/commands.h"

static const char help[] =
    "usage: memtraced sampler [DIR]\n\n"
    "Writes the sampler's libraries to DIR (default: /var/lib/memtraced-sampler; on Android\n"
    "/data/local/tmp/sampler), and prints what LD_PRELOAD must hold for a program to load one.\n"
    "A daemon, or record --sample --pid, then has that program's native heap. MEMTRACED_SAMPLE\n"
    "sets the mean bytes between samples (default: 32768).\n";

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};

    while (next_option(&sampler_command, argc, argv, ":h", options) >= 0)
        continue;
    if (optind < argc - 1)
        return usage_error(&sampler_command, "give at most one folder");
    char *folder = absolute_path(argv[optind] ?: sampler_default_folder());
    char *library = sampler_install(folder, sizeof(void *) * 8);

    if (library)
        puts(library);
    int status = library ? EXIT_SUCCESS : EXIT_FAILURE;
    free(library);
    free(folder);
    return status;
}

const struct command sampler_command = {
    "sampler", "write the library that samples a heap, for LD_PRELOAD", help, run};
