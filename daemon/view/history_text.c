#include "view/history_text.h"

#include <math.h>
#include <sys/param.h>

#include "base/containers.h"
#include "model/estimates.h"
#include "model/words.h"
#include "view/print.h"

#define LABEL_WIDTH 20
#define VALUE_WIDTH 10
#define TALL_ROWS 6
#define STEPS_PER_ROW 8
#define HOLDERS_SHOWN 20
#define FRAMES_SHOWN 12

struct chart {
    FILE *out;
    const struct story *story;
    uint64_t start, end;
    int width;
    bool has_unicode;
};

/* For each column the highest value in its stretch of time, or -1. For the caller to arrfree. */
static double *columns_of(const struct chart *chart, enum figure figure)
{
    const struct story_point *point = chart->story->history, *past = point + arrlen(point);
    double *columns = NULL, standing = -1;

    for (int column = 1; column <= chart->width; column++) {
        double until =
            (double)chart->start + (double)(chart->end - chart->start) * column / chart->width;
        double highest = standing;

        for (; point < past && ((double)point->time <= until || column == chart->width); point++) {
            standing =
                figures_have(&point->figures, figure) ? (double)point->figures.value[figure] : -1;
            highest = fmax(highest, standing);
        }
        arrput(columns, highest);
    }
    return columns;
}

static void print_bars(const struct chart *chart, const double *columns, double top, int row,
                       int rows)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const plain[] = {" ", "_", "_", ".", "-", "-", "=", "=", "#"};

    array_for_each (value, columns) {
        double steps =
            *value < 0 ? 0 : fmax(round(*value / fmax(top, 1) * rows * STEPS_PER_ROW), 1);
        int step = (int)fmin(fmax(steps - row * STEPS_PER_ROW, 0), STEPS_PER_ROW);

        fputs((chart->has_unicode ? blocks : plain)[step], chart->out);
    }
}

static void print_figure(const struct chart *chart, enum figure figure, int rows)
{
    const struct figures *last = &arrlast(chart->story->history).figures;
    double *columns = columns_of(chart, figure), top = -1;

    array_for_each (value, columns)
        top = fmax(top, *value);
    for (int row = rows - 1; top >= 0 && row >= 0; row--) {
        bool is_last = !row, has_value = is_last && figures_have(last, figure);

        fprintf(chart->out, "  %-*s", LABEL_WIDTH,
                is_last           ? figure_terms[figure].prose
                : row == rows - 1 ? format_figure(figure, (uint64_t)top).text
                                  : "");
        print_bars(chart, columns, top, row, rows);
        fprintf(chart->out, " %*s%s\n", VALUE_WIDTH,
                has_value ? format_figure(figure, last->value[figure]).text
                : is_last ? "-"
                          : "",
                has_value && figure == FIGURE_TRACED && last->traced_error ? "~"
                : has_value && figures_is_lower_bound(last, figure)        ? "+"
                                                                           : "");
    }
    arrfree(columns);
}

void print_history(FILE *out, const struct story *story, int width, bool has_unicode)
{
    const struct model_process *process = story_process(story, &story->now);

    if (!process || !story->history)
        return;
    struct chart chart = {out,
                          story,
                          story->history[0].time,
                          model_age(story->now.model, process, 0),
                          MAX(width - LABEL_WIDTH - VALUE_WIDTH - 5, 1),
                          has_unicode};
    enum figure tall = process->record.bits == 32 ? FIGURE_USED
                       : process->vitals.process  ? FIGURE_ANONYMOUS
                                                  : FIGURE_RESIDENT;

    chart.end = MAX(chart.start, chart.end);
    print_line(out, "  The last %s. Each chart goes from 0 to its highest value.",
               format_duration(chart.end - chart.start).text);
    print_figure(&chart, tall, TALL_ROWS);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (figure != tall && figure != FIGURE_LIMIT && figure != FIGURE_JAVA_LIMIT)
            print_figure(&chart, figure, 1);
    }
}

struct grower {
    const struct holder *holder;
    int64_t gain;
};

static int most_gained_first(const void *left, const void *right)
{
    const struct grower *a = left, *b = right;

    return COMPARE(b->gain, a->gain) ?: COMPARE(a->holder, b->holder);
}

static uint64_t amount_of(const struct holder *holder, bool is_size)
{
    return is_size ? holder->held.bytes : holder->held.count;
}

static struct grower *growers_of(const struct story *story, const struct holders *holders,
                                 enum kind kind, bool is_size)
{
    const struct model_process *before = story_process(story, &story->earlier);
    bool is_same_book =
        before && (kind != KIND_NATIVE ||
                   before->tracing.since == story_process(story, &story->now)->tracing.since);
    struct holders earlier = is_same_book
                                 ? holders_live(story->earlier.model, &before->books[kind], false)
                                 : (struct holders){0};
    struct grower *growers = NULL;
    struct {
        uint64_t key, value;
    } *held = NULL;

    array_for_each (holder, earlier.list)
        hmput(held, (uint64_t)holder->row << 32 | holder->stack, amount_of(holder, is_size));
    array_for_each (holder, holders->list) {
        uint64_t key = (uint64_t)holder->row << 32 | holder->stack;
        bool was_there = row_was_there(holder->row);

        if (holder_is_shown(holder, false))
            arrput(growers,
                   ((struct grower){
                       holder,
                       was_there ? 0 : (int64_t)(amount_of(holder, is_size) - hmget(held, key))}));
    }
    array_sort(growers, most_gained_first);
    hmfree(held);
    holders_free(&earlier);
    return growers;
}

static void print_grower(FILE *out, const struct model *model, uint64_t error, struct grower grower,
                         enum kind kind, bool is_size)
{
    const struct holder *holder = grower.holder;
    char gain[80] = "", bytes[48] = "";

    if (grower.gain)
        snprintf(gain, sizeof(gain), ", %s %s in the last minute", grower.gain > 0 ? "up" : "down",
                 (is_size ? format_size : format_count)((uint64_t)llabs(grower.gain)).text);
    if (is_size)
        snprintf(bytes, sizeof(bytes), "%s in ", format_size(holder->held.bytes).text);
    print_line(out, "    %s%s %s%s%s%s", bytes, format_count(holder->held.count).text,
               kind_terms[kind].prose, plural(holder->held.count), format_error(error).text, gain);
    if (holder->row)
        print_line(out, "        %s %s", row_terms[holder->row].key, row_terms[holder->row].prose);
    else
        print_stack(out, model, holder->stack, kind, FRAMES_SHOWN);
}

bool print_growing(FILE *out, const struct story *story, enum kind kind, const char *title)
{
    const struct model_process *process = story_process(story, &story->now);

    if (!process || !model_has_kind(process, kind))
        return false;
    bool is_size = kind_has_bytes(kind);
    struct holders holders = holders_live(story->now.model, &process->books[kind], false);
    struct grower *growers = growers_of(story, &holders, kind, is_size);
    size_t count = arrlenu(growers);

    if (count)
        print_line(out, "  %s", title);
    for (size_t i = 0; i < MIN(count, HOLDERS_SHOWN); i++)
        print_grower(out, story->now.model,
                     is_estimated(process, kind) ? holder_error(process, growers[i].holder) : 0,
                     growers[i], kind, is_size);
    if (count > HOLDERS_SHOWN)
        print_line(out, "    ... and %zu more, which a saved trace has", count - HOLDERS_SHOWN);
    if (count)
        fputc('\n', out);
    arrfree(growers);
    holders_free(&holders);
    return count;
}
