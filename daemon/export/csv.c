/* A row for each process at each moment that its figures changed. */
#include <inttypes.h>

#include "base/containers.h"
#include "base/progress.h"
#include "base/text.h"
#include "export/export.h"
#include "model/words.h"

struct row_of_table {
    const struct model_process *process;
    const struct history_point *point;
};

static int earliest_first(const void *left, const void *right)
{
    const struct row_of_table *a = left, *b = right;

    return COMPARE(a->point->time, b->point->time) ?: COMPARE(a->process, b->process) ?: COMPARE(a->point, b->point);
}

/* A spreadsheet runs a cell that looks like a formula, quoted or not. One that is set to split at
 * semicolons may begin a cell there. */
static void print_text(FILE *out, const char *text)
{
    char *safe = text_escape(text);
    bool may_begin_cell = true;

    fputc('"', out);
    for (const char *at = safe; *at; at++) {
        if (may_begin_cell && strchr("=+-@", *at))
            fputc('\'', out);
        may_begin_cell = *at == ';' || (may_begin_cell && (*at == ' ' || *at == '"'));
        if (*at == '"')
            fputc('"', out);
        fputc(*at, out);
    }
    fputc('"', out);
    free(safe);
}

static void print_number(FILE *out, bool is_measured, uint64_t number)
{
    if (is_measured)
        fprintf(out, ",%" PRIu64, number);
    else
        fputc(',', out);
}

static void print_row(FILE *out, struct row_of_table row, bool is_complete)
{
    const struct history_point *point = row.point;
    const struct figures *figures = &point->figures;
    bool has_heap = figures_have(figures, FIGURE_TRACED) || point->allocated.count;
    const char *separator = "";

    fprintf(out, "%llu.%03llu,%" PRIu64 ",", point->time / NS_PER_SECOND,
            point->time / NS_PER_MS % 1000, row.process->record.pid);
    print_text(out, row.process->name);
    print_number(out, has_heap, point->allocated.bytes - point->freed.bytes);
    print_number(out, has_heap, point->allocated.count - point->freed.count);
    print_number(out, has_heap, point->allocated.count);
    print_number(out, has_heap, point->freed.count);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (figure != FIGURE_TRACED)
            print_number(out, figures_have(figures, figure), figures->value[figure]);
    }
    fprintf(out, ",%s,%s,%s,", risk_terms[point->risk].key, is_complete ? "true" : "false",
            figures->traced_error ? "true" : "false");
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (!figures_is_lower_bound(figures, figure))
            continue;
        fprintf(out, "%s%s", separator,
                figure == FIGURE_TRACED ? "native_live_bytes" : figure_terms[figure].key);
        separator = " ";
    }
    print_number(out, has_heap, figures->traced_error);
    fputs("\r\n", out);
}

void export_csv(const struct export_job *job)
{
    const struct study *study = job->study;
    struct row_of_table *rows = NULL;

    study_for_each_process (process, study) {
        array_for_each (point, history_of(&study->history, process)->points)
            arrput(rows, ((struct row_of_table){process, point}));
    }
    array_sort(rows, earliest_first);
    fputs("seconds,pid,name,native_live_bytes,native_live_count,native_allocs,native_frees",
          job->out);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (figure != FIGURE_TRACED)
            fprintf(job->out, ",%s", figure_terms[figure].key);
    }
    fputs(",risk,complete,sampled,lower_bounds,native_error_bytes\r\n", job->out);
    array_for_each (row, rows) {
        print_row(job->out, *row, study_is_complete(study));
        progress_show("writing rows", (uint64_t)(row - rows), arrlenu(rows));
    }
    arrfree(rows);
}
