#include "base/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/units.h"

#define TERMINAL_INTERVAL_NS (200 * NS_PER_MS)
#define LOG_INTERVAL_NS (5 * NS_PER_SECOND)

static uint64_t due_ns;
static bool is_on_terminal;

void progress_show(const char *activity, uint64_t done, uint64_t total)
{
    uint64_t now = awake_time_ns();
    char share[16] = "...";

    due_ns = due_ns ?: now + NS_PER_SECOND;
    if (now < due_ns)
        return;
    if (total)
        snprintf(share, sizeof(share), ": %.0f%%",
                 done < total ? 100.0 * (double)done / (double)total : 100);
    is_on_terminal = isatty(STDERR_FILENO);
    fprintf(stderr, is_on_terminal ? "\r%s%s\033[K\r" : "%s%s\n", activity, share);
    due_ns = now + (is_on_terminal ? TERMINAL_INTERVAL_NS : LOG_INTERVAL_NS);
}

void progress_hide(void)
{
    if (is_on_terminal)
        fputs("\033[K", stderr);
    is_on_terminal = false;
}
