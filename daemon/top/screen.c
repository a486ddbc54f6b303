#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "model/estimates.h"
#include "model/words.h"
#include "top/terminal.h"
#include "top/viewer.h"
#include "view/alert_text.h"
#include "view/space_text.h"

#define HEAD_ROWS 2
#define FOOT_ROWS 2
#define WIDE_FROM 120
#define WIDEST_NAME 40
#define PICTURE_INDENT 12
#define PICTURE_LINE (PICTURE_INDENT + 64)

size_t screen_body_height(void)
{
    return (size_t)MAX(LINES - HEAD_ROWS - FOOT_ROWS, 1);
}

bool screen_is_wide(void)
{
    return COLS >= WIDE_FROM;
}

static attr_t risk_style(enum risk risk)
{
    return !risk ? A_NORMAL : A_BOLD | terminal_ink(risk == RISK_CRITICAL ? INK_RED : INK_YELLOW);
}

/* Takes `text` over. */
static void put_line(int row, attr_t style, char *text, enum cut cut)
{
    attrset(style);
    if (move(row, 0) == OK)
        terminal_put(text, COLS, cut);
    free(text);
}

static void draw_title(const struct viewer *viewer)
{
    const struct source *source = viewer->source;
    size_t counts[RISK_COUNT] = {0}, count = arrlenu(viewer->all);
    char clock[128] = "";

    array_for_each (summary, viewer->all)
        counts[summary->risk] += source->is_file || !summary->record.ending;
    if (source->is_file)
        snprintf(clock, sizeof(clock), "  %s of %s at %gx", format_duration(source->time).text,
                 format_duration(source->length).text, viewer->speed);
    put_line(0, A_BOLD,
             must_format("memtraced%s%s  %zu process%s: %zu critical, %zu warning%s  (%s)",
                         viewer->is_paused ? "  PAUSED" : "", clock, count, count == 1 ? "" : "es",
                         counts[RISK_CRITICAL], counts[RISK_WARNING], plural(counts[RISK_WARNING]),
                         source->title),
             CUT_END);
}

/* The name gets what the others leave. If that is too little, the least telling columns go. */
static void lay_out(const struct viewer *viewer, int widths[COLUMN_COUNT])
{
    static const enum column dispensable[] = {COLUMN_JNI,     COLUMN_BITMAPS, COLUMN_JAVA,
                                              COLUMN_THREADS, COLUMN_NATIVE,  COLUMN_BITS,
                                              COLUMN_TREND,   COLUMN_GAP,     COLUMN_SPACE};
    int spare = COLS + 1;

    for (enum column column = 0; column < COLUMN_COUNT; column++)
        widths[column] = column_style(column, screen_is_wide()).width;
    array_for_each (row, viewer->rows)
        widths[COLUMN_PID] =
            MAX(widths[COLUMN_PID], (int)strlen(table_cell(row, COLUMN_PID, true).text));
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        spare -= widths[column] ? widths[column] + 1 : 0;
    for (size_t i = 0; spare < 0 && i < COUNT_OF(dispensable); i++) {
        spare += widths[dispensable[i]] + 1;
        widths[dispensable[i]] = 0;
    }
    widths[COLUMN_NAME] = MIN(MAX(widths[COLUMN_NAME] + spare, 1), WIDEST_NAME);
}

static void put_cell(const char *text, int width)
{
    char padded[64];

    snprintf(padded, sizeof(padded), "%*s", width, text);
    terminal_put(padded, width, CUT_END);
}

static void put_gauge(const struct summary *row, int width, attr_t style, bool is_selected)
{
    int cells = width - (int)strlen("100%"), filled = (int)lround(table_share_used(row) * cells);
    enum risk risk = row->risks[SUBJECT_ADDRESS_SPACE];
    bool has_unicode = terminal_has_unicode();

    for (int cell = 0; cell < cells; cell++) {
        attrset(is_selected      ? style
                : cell >= filled ? A_NORMAL
                : risk           ? risk_style(risk)
                                 : terminal_ink(INK_GREEN));
        terminal_put(cell < filled ? (has_unicode ? "■" : "|") : (has_unicode ? "·" : "."), 1,
                     CUT_END);
    }
    attrset(style);
    put_cell(table_cell(row, COLUMN_SPACE, true).text, width - cells);
}

static void draw_row(const struct summary *row, const int widths[COLUMN_COUNT], bool is_selected,
                     bool is_file)
{
    attr_t style = risk_style(row->risk) | (is_selected ? A_REVERSE : A_NORMAL);
    bool is_traced =
        !is_file && !row->record.sample_interval && figures_have(&row->figures, FIGURE_TRACED);
    int y = getcury(stdscr);

    attrset(style);
    for (enum column column = 0; column < COLUMN_COUNT && getcury(stdscr) == y; column++) {
        if (!widths[column])
            continue;
        if (column)
            terminal_put(column != COLUMN_NAME ? " "
                         : row->is_incomplete  ? "!"
                         : is_traced           ? "*"
                                               : " ",
                         1, CUT_END);
        if (column == COLUMN_NAME)
            /* Packages differ at their ends. */
            terminal_put(row->name, widths[column], strchr(row->name, '.') ? CUT_START : CUT_END);
        else if (column == COLUMN_SPACE && table_share_used(row) >= 0)
            put_gauge(row, widths[column], style, is_selected);
        else
            put_cell(table_cell(row, column, screen_is_wide()).text, widths[column]);
    }
}

static void draw_titles(const struct viewer *viewer, const int widths[COLUMN_COUNT])
{
    attr_t style = A_REVERSE | terminal_ink(INK_GREEN);

    put_line(1, style, must_strdup(""), CUT_END);
    move(1, 0);
    for (enum column column = 0; column < COLUMN_COUNT && getcury(stdscr) == 1; column++) {
        const char *title = column_style(column, screen_is_wide()).title;

        if (!widths[column])
            continue;
        attrset(style);
        terminal_put("", column > 0, CUT_END);
        attrset(column == viewer->sort ? A_REVERSE | A_BOLD | terminal_ink(INK_CYAN) : style);
        if (column == COLUMN_NAME)
            terminal_put(title, widths[column], CUT_END);
        else
            put_cell(title, widths[column]);
    }
}

static void draw_list(struct viewer *viewer)
{
    size_t height = screen_body_height(), count = arrlenu(viewer->rows);
    int widths[COLUMN_COUNT];

    lay_out(viewer, widths);
    draw_titles(viewer, widths);
    viewer->first_row = MIN(MIN(viewer->first_row, viewer->cursor), MAX(count, height) - height);
    viewer->first_row = MAX(viewer->first_row + height, viewer->cursor + 1) - height;
    for (size_t i = viewer->first_row; i < MIN(count, viewer->first_row + height); i++) {
        if (move(HEAD_ROWS + (int)(i - viewer->first_row), 0) == OK)
            draw_row(&viewer->rows[i], widths, i == viewer->cursor, viewer->source->is_file);
    }
}

static bool is_picture(const char *line, size_t size)
{
    static const char cells[] = REGION_LETTERS "ojntmxcbagw.:~";

    return size > PICTURE_INDENT && size <= PICTURE_LINE &&
           strspn(line, " 0123456789abcdef") >= PICTURE_INDENT && line[PICTURE_INDENT - 1] == ' ' &&
           strspn(line + PICTURE_INDENT, cells) >= size - PICTURE_INDENT;
}

static void draw_piece(const char *line, size_t size, bool may_be_picture)
{
    size_t plain = may_be_picture && is_picture(line, size) ? PICTURE_INDENT : size;

    attrset(A_NORMAL);
    addnstr(line, (int)plain);
    for (const char *cell = line + plain; cell < line + size; cell++) {
        const char *letter = strchr(REGION_LETTERS, toupper(*cell));

        attrset(letter ? terminal_ink((enum ink)(1 + (letter - REGION_LETTERS) % (INK_COUNT - 1)))
                       : A_NORMAL);
        addch((chtype)*cell);
    }
}

struct piece {
    const char *start;
    size_t size;
    int indent;
};

/* A long line goes on below, broken at a space if there is one. For the caller to arrfree. */
static struct piece *wrap(const char *text)
{
    struct piece *pieces = NULL;

    for (int indent = 0; *text;) {
        size_t size = terminal_fit(text, MAX(COLS - indent, 2));
        bool goes_on = text[size] && text[size] != '\n';
        const char *space = goes_on ? memrchr(text + size / 2, ' ', size - size / 2 + 1) : NULL;

        size = space ? (size_t)(space - text) : size;
        arrput(pieces, ((struct piece){text, size, indent}));
        indent = !goes_on ? 0 : indent ?: MIN((int)strspn(text, " ") + 4, COLS / 2);
        text += size;
        text += goes_on ? strspn(text, " ") : *text == '\n';
    }
    return pieces;
}

/* Takes `text` over. */
static void draw_text(struct viewer *viewer, char *text)
{
    char *escaped = terminal_escape(text);
    struct piece *pieces = wrap(escaped);
    size_t height = screen_body_height(), count = arrlenu(pieces);

    viewer->first_line = MIN(viewer->first_line, MAX(count, height) - height);
    for (size_t i = viewer->first_line; i < MIN(count, viewer->first_line + height); i++) {
        if (move(HEAD_ROWS + (int)(i - viewer->first_line), pieces[i].indent) == OK)
            draw_piece(pieces[i].start, pieces[i].size, viewer->page == PAGE_SPACE);
    }
    if (count > height && COLS > 16) {
        attrset(A_REVERSE | terminal_ink(INK_GREEN));
        mvaddstr(1, COLS - 8, viewer->first_line + height < count ? "more v" : "more ^");
    }
    arrfree(pieces);
    free(escaped);
    free(text);
}

static void draw_process(struct viewer *viewer)
{
    attr_t style = A_REVERSE | terminal_ink(INK_GREEN);

    put_line(1, style, must_strdup(""), CUT_END);
    move(1, 0);
    for (enum page page = 0; page < PAGE_COUNT && getcury(stdscr) == 1; page++) {
        char *tab =
            must_format(page == viewer->page ? "[%d %s]" : " %d %s ", page + 1, page_titles[page]);

        attrset(page == viewer->page ? A_REVERSE | A_BOLD | terminal_ink(INK_CYAN) : style);
        terminal_put(tab, (int)strlen(tab), CUT_END);
        free(tab);
    }
    draw_text(viewer, viewer->story
                          ? page_text(viewer->page, viewer->story, COLS, terminal_has_unicode())
                          : must_strdup("  Nothing is known of it at this moment."));
}

/* "gallery (pid 42): WARNING for threads" */
static char *describe(const struct viewer *viewer, const struct summary *summary)
{
    const struct process_record *record = &summary->record;
    char *text;
    size_t size;
    FILE *out = must_open_text(&text, &size);
    char *levels = describe_levels(summary->risks, SUBJECT_ADDRESS_SPACE);

    fprintf(out, "%s (pid %" PRIu64 ")%s%s", summary->name, record->pid, *levels ? ": " : "",
            levels);
    free(levels);
    if (record->ending || (viewer->is_open && viewer->has_gone)) {
        char *ending = record->ending ? describe_ending(record)
                                      : must_strdup("gone; this is the last that was seen");

        fprintf(out, "; %s", ending);
        free(ending);
    }
    if (summary->figures.traced_error)
        fprintf(out, "; heap %s%s%s",
                figures_is_lower_bound(&summary->figures, FIGURE_TRACED) ? "at least " : "",
                format_size(summary->figures.value[FIGURE_TRACED]).text,
                format_error(summary->figures.traced_error).text);
    fputs(summary->is_incomplete ? "; events were lost" : "", out);
    fclose(out);
    return text;
}

static void draw_status(const struct viewer *viewer)
{
    const struct summary *summary = viewer->is_open        ? &viewer->opened
                                    : arrlen(viewer->rows) ? &viewer->rows[viewer->cursor]
                                                           : NULL;
    int row = LINES - FOOT_ROWS;

    if (viewer->problem)
        put_line(row, risk_style(RISK_CRITICAL), must_format("No figures: %s", viewer->problem),
                 CUT_END);
    else if (viewer->message)
        put_line(row, A_BOLD, must_strdup(viewer->message),
                 strncmp(viewer->message, "Saved", 5) ? CUT_END : CUT_START);
    else if (summary)
        put_line(row, risk_style(summary->risk), describe(viewer, summary), CUT_END);
    else
        put_line(row, A_NORMAL, must_strdup("No process matches."), CUT_END);
}

static void draw_keys(const struct viewer *viewer)
{
    const char *actions = viewer->source->is_file ? "Left Right seek" : "m malloc  s save";
    char *text;

    if (viewer->is_typing)
        text = must_format("Filter: %s_   Enter keeps it, Esc clears it", viewer->filter);
    else if (viewer->shows_help)
        text = must_strdup("Up Down scroll  any other key goes back  q quit");
    else if (viewer->is_open)
        text = must_format("Esc back  Tab next page  Space pause  %s  ? help  q quit", actions);
    else
        text = must_format("Enter open  <> sort:%s%s  / %s  %s  ? help  q quit",
                           viewer->is_reversed ? "-" : "", column_style(viewer->sort, true).title,
                           *viewer->filter ? viewer->filter : "filter", actions);
    put_line(LINES - 1, A_REVERSE | terminal_ink(INK_CYAN), text, CUT_END);
}

void screen_draw(struct viewer *viewer)
{
    attrset(A_NORMAL);
    erase();
    draw_title(viewer);
    if (viewer->shows_help) {
        put_line(1, A_REVERSE | terminal_ink(INK_GREEN), must_strdup(" Help"), CUT_END);
        draw_text(viewer, help_text(viewer->source->is_file));
    } else {
        (viewer->is_open ? draw_process : draw_list)(viewer);
    }
    if (LINES > HEAD_ROWS + FOOT_ROWS) {
        draw_status(viewer);
        draw_keys(viewer);
    }
    refresh();
}
