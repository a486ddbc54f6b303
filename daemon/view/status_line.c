#include "view/status_line.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/blocked_output.h"
#include "base/containers.h"
#include "base/units.h"
#include "model/words.h"

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
/* Down a row, scrolling if need be, and up again: the cursor is then above the last row. */
#define MAKE_ROOM "\033D\033[A"
#define SCROLL_ONLY_DOWN_TO_ROW "\033[1;%ur"
#define SCROLL_EVERYWHERE "\033[r"
#define CLEAR_ROW "\033[%u;1H\033[2K"
#define REVERSE "\033[0;7m"

char *status_describe(const struct model *model)
{
    struct amount live = {0};
    uint64_t allocs = 0, lost = model->tick.lost_events + model->tick.lost_stacks;
    size_t count = arrlenu(model->processes) - 1;
    const struct space_record *worst = NULL;
    bool has_heap = false, is_sampled = false;

    model_for_each_process (process, model) {
        const struct space_record *space = model_space(process);
        const struct totals *totals = &process->books[KIND_NATIVE].totals;

        amount_add(&live, totals_live(totals));
        allocs += totals->added.count;
        is_sampled |= process->record.sample_interval > 1;
        has_heap |= process->record.flags & PROCESS_HEAP_PROBED;
        if (space && (!worst || space->risk > worst->risk ||
                      (space->risk == worst->risk && space->used > worst->used)))
            worst = space;
    }
    char heap[96] = "", space[96] = "";
    if (has_heap)
        snprintf(heap, sizeof(heap), "%s%s live, %s allocation%s, ",
                 is_sampled ? "an estimated " : "", format_size(live.bytes).text,
                 format_count(allocs).text, plural(allocs));
    if (worst && (worst->risk || !has_heap))
        snprintf(space, sizeof(space), "%s mapped (%s), ", format_size(worst->used).text,
                 risk_terms[worst->risk].prose);
    return must_format("%s, %zu process%s, %s%s%s lost", format_duration(model->tick.time).text,
                       count, count == 1 ? "" : "es", space, heap,
                       lost ? format_count(lost).text : "nothing");
}

void status_line_draw(struct status_line *line, const char *text)
{
    struct winsize size;

    if (tcgetpgrp(STDERR_FILENO) != getpgrp() || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) ||
        !strcmp(getenv("TERM") ?: "", "dumb") || !wait_for_stderr())
        return;
    if (size.ws_row < 3) {
        /* A terminal that does not know its size can still go back along a line. */
        fprintf(stderr, "\r%s\033[K\r", text);
        line->rows = 1;
        return;
    }
    fprintf(stderr,
            "%s" SAVE_CURSOR SCROLL_ONLY_DOWN_TO_ROW CLEAR_ROW REVERSE "%.*s" RESTORE_CURSOR,
            line->rows != size.ws_row ? MAKE_ROOM : "", size.ws_row - 1U, size.ws_row,
            size.ws_col - 1, text);
    line->rows = size.ws_row;
}

void status_line_erase(struct status_line *line)
{
    if (line->rows && !wait_for_stderr())
        return;
    if (line->rows == 1)
        fputs("\033[K", stderr);
    else if (line->rows)
        fprintf(stderr, SAVE_CURSOR SCROLL_EVERYWHERE CLEAR_ROW RESTORE_CURSOR, line->rows);
    line->rows = 0;
}
