#include "top/viewer.h"

#include <math.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "top/terminal.h"

#define MESSAGE_NS (8 * NS_PER_SECOND)
/* What a key has asked for shows in the figures after this. */
#define SOON_NS (200 * NS_PER_MS)
#define PLAYBACK_REFRESH_NS (200 * NS_PER_MS)
#define LONGEST_PLAYBACK_NS (60 * NS_PER_SECOND)
#define SEEKS_PER_TRACE 20
#define ESCAPE 27
#define CONTROL(letter) ((letter) & 0x1f)

static void tell(struct viewer *viewer, char *message)
{
    if (!message)
        return;
    free(viewer->message);
    viewer->message = message;
    viewer->message_until_ns = boot_time_ns() + MESSAGE_NS;
}

static void arrange(struct viewer *viewer)
{
    array_clear(viewer->rows);
    array_for_each (summary, viewer->all) {
        if (strcasestr(summary->name, viewer->filter) ||
            strstr(table_cell(summary, COLUMN_PID, true).text, viewer->filter))
            arrput(viewer->rows, *summary);
    }
    table_sort(viewer->rows, viewer->sort, viewer->is_reversed);
    viewer->cursor = viewer->followed ? MIN(viewer->cursor, MAX(arrlenu(viewer->rows), 1) - 1) : 0;
    array_for_each (row, viewer->rows)
        viewer->cursor =
            row->id == viewer->followed ? (size_t)(row - viewer->rows) : viewer->cursor;
}

static void read_opened(struct viewer *viewer)
{
    const struct summary *found = NULL;

    array_for_each (summary, viewer->all)
        found = summary->record.pid == viewer->opened.record.pid &&
                        (summary->id == viewer->opened.id || !viewer->story)
                    ? summary
                    : found;
    /* The last story is kept of a process that has gone: it may be just what was waited for. */
    viewer->has_gone = !found;
    if (!found)
        return;
    viewer->opened = *found;
    viewer->story = viewer->source->kind->story(viewer->source, found->id);
}

static void read_source(struct viewer *viewer)
{
    viewer->problem = source_summaries(viewer->source, &viewer->all);
    arrange(viewer);
    if (viewer->is_open)
        read_opened(viewer);
}

static const struct summary *selected(const struct viewer *viewer)
{
    return viewer->is_open        ? &viewer->opened
           : arrlen(viewer->rows) ? &viewer->rows[viewer->cursor]
                                  : NULL;
}

static bool move_by_key(struct viewer *viewer, int key)
{
    bool scrolls = viewer->is_open || viewer->shows_help;
    size_t *place = scrolls ? &viewer->first_line : &viewer->cursor, page = screen_body_height();

    if (key == KEY_UP || key == 'k' || key == KEY_PPAGE)
        *place -= MIN(*place, key == KEY_PPAGE ? page : 1);
    else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE)
        *place += key == KEY_NPAGE ? page : 1;
    else if (key == KEY_HOME || key == KEY_END)
        *place = key == KEY_HOME ? 0 : SIZE_MAX / 2;
    else
        return false;
    if (scrolls)
        return true;
    viewer->cursor = MIN(viewer->cursor, MAX(arrlenu(viewer->rows), 1) - 1);
    viewer->followed = key == KEY_HOME || !selected(viewer) ? 0 : selected(viewer)->id;
    return true;
}

static bool is_enter(int key)
{
    return key == '\r' || key == '\n' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
    return key == KEY_BACKSPACE || key == '\b' || key == 0x7f;
}

static void type(struct viewer *viewer, int key)
{
    size_t length = strlen(viewer->filter);

    if (key == ESCAPE)
        length = 0;
    else if (is_backspace(key))
        while (length && (viewer->filter[--length] & 0xc0) == 0x80)
            continue;
    else if (key >= ' ' && key <= 0xff && length + 1 < sizeof(viewer->filter))
        viewer->filter[length++] = (char)key;
    viewer->filter[length] = '\0';
    viewer->is_typing = key != ESCAPE && !is_enter(key);
}

static void sort_by_next(struct viewer *viewer, int step)
{
    do
        viewer->sort = (enum column)((viewer->sort + COLUMN_COUNT + step) % COLUMN_COUNT);
    while (!column_style(viewer->sort, screen_is_wide()).width);
    viewer->is_reversed = false;
}

static void key_in_list(struct viewer *viewer, int key)
{
    if (is_enter(key) && selected(viewer)) {
        viewer->opened = *selected(viewer);
        viewer->followed = viewer->opened.id;
        viewer->is_open = true;
        viewer->story = NULL;
        viewer->first_line = 0;
        read_opened(viewer);
    } else if (key == '<' || key == ',' || key == '>' || key == '.' || key == KEY_F(6)) {
        sort_by_next(viewer, key == '<' || key == ',' ? -1 : 1);
    } else if (key == 'r' || key == 'I') {
        viewer->is_reversed = !viewer->is_reversed;
    } else if (key == '/' || key == '\\' || key == KEY_F(4)) {
        viewer->is_typing = true;
    } else if (key == ESCAPE) {
        viewer->filter[0] = '\0';
    }
}

static void key_in_process(struct viewer *viewer, int key)
{
    if (key == ESCAPE || is_enter(key) || is_backspace(key))
        viewer->is_open = false;
    else if (key >= '1' && key < '1' + PAGE_COUNT)
        viewer->page = (enum page)(key - '1');
    else if (key == '\t' || key == KEY_RIGHT || key == KEY_BTAB || key == KEY_LEFT)
        viewer->page =
            (viewer->page + (key == '\t' || key == KEY_RIGHT ? 1 : PAGE_COUNT - 1)) % PAGE_COUNT;
    else
        return;
    viewer->first_line = 0;
}

static bool steer_playback(struct viewer *viewer, int key)
{
    struct source *source = viewer->source;
    uint64_t step = source->length / SEEKS_PER_TRACE + 1;

    if (key == KEY_LEFT)
        source->time = MAX(source->time, source->start + step) - step;
    else if (key == KEY_RIGHT)
        source->time = MIN(source->time + step, source->length);
    else if (key == '+' || key == '=' || key == '-')
        viewer->speed = fmin(fmax(viewer->speed * (key == '-' ? 0.5 : 2), 0.125), 1e6);
    else
        return false;
    read_source(viewer);
    return true;
}

static bool act_on_process(struct viewer *viewer, int key)
{
    struct source *source = viewer->source;
    const struct summary *summary = selected(viewer);

    if (!summary || (key != 's' && key != 'm'))
        return false;
    /* The rows may be sorted anew before the key is pressed again. */
    viewer->followed = summary->id;
    if (key == 's') {
        tell(viewer, source->kind->save(source, summary));
        return true;
    }
    tell(viewer, source->kind->trace(source, summary,
                                     summary->record.sample_interval ||
                                         !figures_have(&summary->figures, FIGURE_TRACED)));
    usleep(SOON_NS / 1000);
    read_source(viewer);
    return true;
}

static void on_key(struct viewer *viewer, int key)
{
    if (key == KEY_RESIZE || key == CONTROL('L')) {
        clearok(curscr, true);
    } else if (move_by_key(viewer, viewer->is_typing && key <= 0xff ? ERR : key)) {
        return;
    } else if (viewer->is_typing) {
        type(viewer, key);
    } else if (key == 'q' || key == KEY_F(10)) {
        viewer->quits = true;
    } else if (viewer->shows_help || key == '?' || key == 'h' || key == KEY_F(1)) {
        viewer->shows_help = !viewer->shows_help;
        viewer->first_line = 0;
    } else if (key == ' ' || key == 'p' || key == 'Z') {
        viewer->is_paused = !viewer->is_paused;
    } else if (!(viewer->source->is_file ? steer_playback : act_on_process)(viewer, key)) {
        (viewer->is_open ? key_in_process : key_in_list)(viewer, key);
    }
    arrange(viewer);
}

/* Returns whether the source has something new ahead of time. */
static bool wait_until(struct viewer *viewer, int signals, uint64_t due_ns)
{
    struct pollfd fds[] = {{STDIN_FILENO, POLLIN, 0},
                           {signals, POLLIN, 0},
                           {viewer->is_paused ? -1 : viewer->source->wake_fd, POLLIN, 0}};
    struct signalfd_siginfo signal;
    uint64_t now = awake_time_ns();

    poll(fds, COUNT_OF(fds),
         now < due_ns ? (int)MIN((due_ns - now) / NS_PER_MS + 1, INT32_MAX) : 0);
    while (read(signals, &signal, sizeof(signal)) > 0)
        viewer->quits |= !terminal_on_signal((int)signal.ssi_signo);
    viewer->quits |= fds[0].revents & (POLLHUP | POLLERR | POLLNVAL);
    for (int key; !viewer->quits && (key = getch()) != ERR;)
        on_key(viewer, key);
    return fds[2].revents;
}

void viewer_run(struct source *source, uint64_t refresh_ns, int signals)
{
    struct viewer viewer = {
        .source = source,
        .sort = COLUMN_RISK,
        .speed = exp2(ceil(log2(fmax((double)source->length / LONGEST_PLAYBACK_NS, 1))))};
    uint64_t read_ns = awake_time_ns();

    refresh_ns = source->is_file ? MIN(refresh_ns, PLAYBACK_REFRESH_NS) : refresh_ns;
    source->time = source->start;
    read_source(&viewer);
    while (!viewer.quits) {
        if (viewer.message && boot_time_ns() > viewer.message_until_ns) {
            free(viewer.message);
            viewer.message = NULL;
        }
        if (!viewer.message)
            tell(&viewer, terminal_take_message());
        screen_draw(&viewer);
        bool has_news = wait_until(&viewer, signals, read_ns + refresh_ns);
        uint64_t now = awake_time_ns();

        if (!has_news && now < read_ns + refresh_ns)
            continue;
        if (!viewer.is_paused) {
            source->time = MIN(source->time + (uint64_t)((double)(now - read_ns) * viewer.speed),
                               source->length);
            read_source(&viewer);
        }
        read_ns = now;
    }
    arrfree(viewer.all);
    arrfree(viewer.rows);
    free(viewer.message);
}
