/* A heap dump: by itself, with a class, with suppressions, and as its own base. */
#include "fuzz.h"

#define SUPPRESSIONS_PATH "/proc/self/fd/101"

static void write_suppressions(void)
{
    static const char text[] = "leak:listener\nleak:^*Panel$\nleak:[]\n";
    int fd = memfd_create("suppressions", 0);

    REQUIRE(write(fd, text, strlen(text)) > 0 && dup2(fd, INPUT_FD + 1) == INPUT_FD + 1);
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const arguments[][2] = {
        {INPUT_PATH " --json", INPUT_PATH " --class *e --suppressions " SUPPRESSIONS_PATH},
        {INPUT_PATH " --top 0", INPUT_PATH " --class *e --json"},
        {INPUT_PATH " --json --suppressions " SUPPRESSIONS_PATH, INPUT_PATH " --base " INPUT_PATH},
    };

    write_input(data, size);
    write_suppressions();
    for (int i = 0; i < 2; i++)
        run_command(&hprof_command, arguments[size % COUNT_OF(arguments)][i]);
    return 0;
}
