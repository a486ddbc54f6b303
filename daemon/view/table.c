#include "view/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#include "base/containers.h"
#include "model/words.h"
#include "view/print.h"

static const struct {
    struct column_style narrow, wide;
    enum figure figure; /* FIGURE_COUNT if it is none */
    const char *meaning;
} columns[COLUMN_COUNT] = {
    [COLUMN_PID] = {{"PID", 3},
                    {"PID", 7},
                    FIGURE_COUNT,
                    "the process id; a * marks one whose malloc is being traced"},
    [COLUMN_NAME] = {{"NAME", 8}, {"NAME", 16}, FIGURE_COUNT, "the package or the program"},
    [COLUMN_BITS] = {{"BIT", 3}, {"BITS", 4}, FIGURE_COUNT, "the word size"},
    [COLUMN_SPACE] = {{"SPACE", 8},
                      {"SPACE", 14},
                      FIGURE_USED,
                      "address space: the share of its limit, or the size if that limit is vast"},
    [COLUMN_GAP] = {{"GAP", 4}, {"GAP", 4}, FIGURE_GAP, "the largest mapping that could be made"},
    [COLUMN_NATIVE] =
        {{"NATV", 5},
         {"NATIVE", 6},
         FIGURE_NATIVE,
         "the native heap's mappings; its live blocks where all are known, or ~ estimated"},
    [COLUMN_JAVA] = {{"JAVA", 4},
                     {"JAVA", 4},
                     FIGURE_JAVA,
                     "the Java heap after the last collection"},
    [COLUMN_BITMAPS] = {{"BMP", 5}, {"BITMAPS", 7}, FIGURE_BITMAPS, "the pixels of live bitmaps"},
    [COLUMN_JNI] = {{"JNI", 4}, {"JNI", 6}, FIGURE_JNI_GLOBAL, "JNI global references, of 51,200"},
    [COLUMN_THREADS] = {{"THR", 3}, {"THREADS", 7}, FIGURE_THREADS, "threads"},
    [COLUMN_ANONYMOUS] = {{"ANON", 0}, {"ANON", 4}, FIGURE_ANONYMOUS, "resident anonymous memory"},
    [COLUMN_SWAPPED] = {{"SWAP", 0}, {"SWAP", 4}, FIGURE_SWAPPED, "memory that is swapped out"},
    [COLUMN_DESCRIPTORS] = {{"FDS", 0}, {"FDS", 5}, FIGURE_DESCRIPTORS, "open file descriptors"},
    [COLUMN_TREND] = {{"TREND", 5},
                      {"TREND", 5},
                      FIGURE_COUNT,
                      "the last minute's change: in address space at 32 bits, else in memory"},
    [COLUMN_RISK] = {{"RISK", 4}, {"RISK", 8}, FIGURE_COUNT, "the highest of any kind"},
    [COLUMN_LEFT] = {{"LEFT", 4},
                     {"LEFT", 5},
                     FIGURE_COUNT,
                     "until something runs out at its present rate; < means at most"},
};

struct column_style column_style(enum column column, bool is_wide)
{
    return is_wide ? columns[column].wide : columns[column].narrow;
}

const char *column_meaning(enum column column)
{
    return columns[column].meaning;
}

[[gnu::format(printf, 1, 2)]] static struct label label_of(const char *format, ...)
{
    struct label label;
    va_list args;

    va_start(args, format);
    vsnprintf(label.text, sizeof(label.text), format, args);
    va_end(args);
    return label;
}

/* In four characters. */
static struct label short_size(uint64_t bytes)
{
    const char *unit = "BKMGTPE";
    double value = (double)bytes;

    for (; value >= 999.5; unit++)
        value /= 1024;
    return !bytes ? label_of("0") : label_of("%.*f%c", value < 9.95 && *unit != 'B', value, *unit);
}

static struct label short_count(uint64_t count, int room)
{
    struct label exact = label_of("%" PRIu64, count);

    if ((int)strlen(exact.text) <= room)
        return exact;
    return count < 100000 ? label_of("%" PRIu64 "k", count / 1000)
                          : label_of("%.1fM", (double)count / 1e6);
}

/* In three characters. An upper bound is rounded up. */
static struct label short_time(uint64_t ms, bool is_upper_bound)
{
    static const double seconds_in[] = {1, 60, 3600, 86400};
    size_t unit = 0;

    while (unit + 1 < COUNT_OF(seconds_in) && (double)ms / 1000 / seconds_in[unit] > 99)
        unit++;
    double value = (double)ms / 1000 / seconds_in[unit];
    return label_of("%s%.0f%c", is_upper_bound ? "<" : "", is_upper_bound ? ceil(value) : value,
                    "smhd"[unit]);
}

static enum figure figure_in(const struct summary *summary, enum column column)
{
    bool has_every_block = figures_have(&summary->figures, FIGURE_TRACED) &&
                           !figures_is_lower_bound(&summary->figures, FIGURE_TRACED);

    return column == COLUMN_NATIVE && (has_every_block || summary->record.sample_interval)
               ? FIGURE_TRACED
               : columns[column].figure;
}

double table_share_used(const struct summary *summary)
{
    const uint64_t *value = summary->figures.value;

    return value[FIGURE_LIMIT] && value[FIGURE_LIMIT] < VAST_SPACE
               ? fmin((double)value[FIGURE_USED] / (double)value[FIGURE_LIMIT], 1)
               : -1;
}

static struct label figure_cell(const struct summary *summary, enum column column, bool is_wide)
{
    enum figure figure = figure_in(summary, column);
    bool is_lower_bound = figures_is_lower_bound(&summary->figures, figure);
    uint64_t value = summary->figures.value[figure];

    if (!figures_have(&summary->figures, figure))
        return label_of("-");
    if (column == COLUMN_SPACE && table_share_used(summary) >= 0)
        return label_of("%.0f%%", floor(table_share_used(summary) * 100));
    return label_of(
        "%s%s%s", figure == FIGURE_TRACED && summary->figures.traced_error ? "~" : "",
        figure_is_size(figure)
            ? short_size(value).text
            : short_count(value, column_style(column, is_wide).width - is_lower_bound).text,
        is_lower_bound && (is_wide || figure != FIGURE_TRACED || !summary->figures.traced_error)
            ? "+"
            : "");
}

struct label table_cell(const struct summary *summary, enum column column, bool is_wide)
{
    static const char *const short_risks[RISK_COUNT] = {"ok", "WARN", "CRIT"};
    const struct process_record *record = &summary->record;

    switch (column) {
    case COLUMN_PID:
        return label_of("%" PRIu64, record->pid);
    case COLUMN_BITS:
        return record->bits ? label_of("%" PRIu64, record->bits) : label_of("-");
    case COLUMN_TREND:
        return !summary->has_trend
                   ? label_of("-")
                   : label_of("%s%s",
                              summary->trend > 0 ? "+"
                              : summary->trend   ? "-"
                                                 : "",
                              short_size(summary->trend < 0 ? -(uint64_t)summary->trend
                                                            : (uint64_t)summary->trend)
                                  .text);
    case COLUMN_RISK:
        if (!summary->risk && !figures_have(&summary->figures, FIGURE_LIMIT))
            return label_of("-");
        return label_of("%s", is_wide ? risk_terms[summary->risk].key : short_risks[summary->risk]);
    case COLUMN_LEFT:
        return record->ending ? label_of("gone")
               : summary->ms_left_plus_1
                   ? short_time(summary->ms_left_plus_1 - 1, summary->left_is_upper_bound)
                   : label_of("-");
    default:
        return figure_cell(summary, column, is_wide);
    }
}

/* The higher, the worse. */
static double weight(const struct summary *summary, enum column column)
{
    enum figure figure = figure_in(summary, column);

    if (column == COLUMN_PID)
        return -(double)summary->record.pid;
    if (column == COLUMN_BITS)
        return summary->record.bits ? -(double)summary->record.bits : -INFINITY;
    if (column == COLUMN_TREND)
        return summary->has_trend ? (double)summary->trend : -INFINITY;
    if (column == COLUMN_RISK)
        return summary->risk;
    if (column == COLUMN_LEFT)
        return summary->ms_left_plus_1 ? -(double)summary->ms_left_plus_1 : -INFINITY;
    if (!figures_have(&summary->figures, figure))
        return -INFINITY;
    double value = (double)summary->figures.value[figure];
    if (column == COLUMN_SPACE)
        return table_share_used(summary) >= 0 ? table_share_used(summary) : -1 / (value + 1);
    return column == COLUMN_GAP ? -value : value;
}

static int by_column(const struct summary *a, const struct summary *b, enum column column)
{
    return column == COLUMN_NAME ? strcasecmp(a->name, b->name)
                                 : COMPARE(weight(b, column), weight(a, column));
}

struct order {
    enum column column;
    int direction;
};

static int compare_rows(const void *left, const void *right, void *argument)
{
    const struct summary *a = left, *b = right;
    const struct order *order = argument;

    return order->direction *
           (by_column(a, b, order->column) ?: by_column(a, b, COLUMN_RISK)
            ?: COMPARE(a->record.ending != 0, b->record.ending != 0) ?: by_column(a, b, COLUMN_LEFT)
            ?: COMPARE(table_share_used(b), table_share_used(a)) ?: by_column(a, b, COLUMN_ANONYMOUS)
            ?: COMPARE(a->id, b->id));
}

void table_sort(struct summary *summaries, enum column column, bool is_reversed)
{
    if (summaries)
        qsort_r(summaries, arrlenu(summaries), sizeof(*summaries), compare_rows,
                &(struct order){column, is_reversed ? -1 : 1});
}

/* The name comes last and whole, so that the fields before it can be split at spaces. */
static void print_row(FILE *out, const struct summary *summary)
{
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        struct column_style style = column_style(column, true);

        if (column != COLUMN_NAME)
            fprintf(out, "%*s ", column == COLUMN_SPACE ? (int)strlen(style.title) : style.width,
                    summary ? table_cell(summary, column, true).text : style.title);
    }
    print_line(out, "%s", summary ? summary->name : column_style(COLUMN_NAME, true).title);
}

void table_print(FILE *out, const struct summary *summaries)
{
    print_row(out, NULL);
    array_for_each (summary, summaries)
        print_row(out, summary);
}
