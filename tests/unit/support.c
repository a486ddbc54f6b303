#include "support.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/hot_table.h"
#include "view/report.h"

uint64_t random_next(uint64_t *state)
{
    uint64_t mixed = hot_hash(++*state * 0x2545f4914f6cdd1dULL);

    return mixed ^ mixed >> 29;
}

uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return random_next(state) % bound;
}

int memory_file(const void *bytes, size_t size)
{
    int fd = memfd_create("test", 0);

    cr_assert(fd >= 0);
    cr_assert(!size || write(fd, bytes, size) == (ssize_t)size);
    return fd;
}

const char *path_of_fd(int fd)
{
    static char path[32];

    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    return path;
}

char *report_of(const struct model *model, bool at_peak)
{
    struct report_options options = {.at_peak = at_peak, .all_stacks = true};
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    report_json(out, model, &options);
    fclose(out);
    return text;
}
