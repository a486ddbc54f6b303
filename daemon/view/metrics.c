#include "view/metrics.h"

#include <inttypes.h>

#include "base/containers.h"
#include "base/text.h"
#include "model/words.h"

struct series {
    const struct summary *summary;
    char *labels;
};

static char *labels_of(const struct summary *summary)
{
    char *name = text_escape(summary->name), *quoted = NULL;

    for (const char *at = name; *at; at++) {
        if (*at == '\\' || *at == '"')
            arrput(quoted, '\\');
        arrput(quoted, *at);
    }
    arrput(quoted, '\0');
    char *labels = must_format("{pid=\"%" PRIu64 "\",name=\"%s\"", summary->record.pid, quoted);
    arrfree(quoted);
    free(name);
    return labels;
}

static void print_heading(FILE *out, const char *key, const char *type, const char *help)
{
    fprintf(out, "# HELP memtraced_%s %s\n# TYPE memtraced_%s %s\n", key, help, key, type);
}

static void print_own(FILE *out, const char *key, const char *type, const char *help,
                      uint64_t value)
{
    print_heading(out, key, type, help);
    fprintf(out, "memtraced_%s %" PRIu64 "\n", key, value);
}

static void print_figure(FILE *out, const struct series *all, enum figure figure)
{
    const struct term *term = &figure_terms[figure];

    print_heading(out, term->key, "gauge", term->advice);
    array_for_each (series, all) {
        const struct figures *figures = &series->summary->figures;

        if (figures_have(figures, figure))
            fprintf(out, "memtraced_%s%s%s} %" PRIu64 "\n", term->key, series->labels,
                    figures_is_lower_bound(figures, figure) ? ",lower_bound=\"true\"" : "",
                    figures->value[figure]);
    }
}

static void print_outlooks(FILE *out, const struct series *all)
{
    print_heading(out, "risk", "gauge", "The highest risk: 0 is ok, 1 a warning and 2 critical.");
    array_for_each (series, all)
        fprintf(out, "memtraced_risk%s} %u\n", series->labels, series->summary->risk);
    print_heading(out, "time_left_seconds", "gauge",
                  "Until something runs out at its present rate.");
    array_for_each (series, all) {
        if (series->summary->ms_left_plus_1)
            fprintf(out, "memtraced_time_left_seconds%s} %.3f\n", series->labels,
                    (double)(series->summary->ms_left_plus_1 - 1) / 1000);
    }
}

void print_metrics(FILE *out, const struct daemon_state *daemon, const struct summary *summaries)
{
    struct series *all = NULL;

    array_for_each (summary, summaries) {
        if (!summary->record.ending)
            arrput(all, ((struct series){summary, labels_of(summary)}));
    }
    print_own(out, "up", "gauge", "0 once the daemon has been stopped.", daemon->is_up);
    print_own(out, "written_timestamp_seconds", "gauge", "When this file was written.",
              daemon->wall_time_ns / NS_PER_SECOND);
    print_own(out, "processes", "gauge", "How many are watched.", arrlenu(all));
    print_own(out, "alerts_total", "counter", "Warnings and critical alerts.", daemon->alerts);
    for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
        print_figure(out, all, figure);
    print_outlooks(out, all);
    print_heading(out, "traced_live_error_bytes", "gauge",
                  "Where that is estimated, how far it may be off.");
    array_for_each (series, all) {
        if (series->summary->figures.traced_error)
            fprintf(out, "memtraced_traced_live_error_bytes%s} %" PRIu64 "\n", series->labels,
                    series->summary->figures.traced_error);
    }
    array_for_each (series, all)
        free(series->labels);
    arrfree(all);
}
