/* One page with all that it needs inside. page.js says what the data means. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/containers.h"
#include "base/progress.h"
#include "base/text.h"
#include "export/export.h"
#include "export/incidents.h"
#include "export/stack_lines.h"
#include "model/java.h"
#include "model/words.h"
#include "view/alert_text.h"
#include "view/json.h"
#include "view/verdict.h"

#define MOST_POINTS 2000
#define MOST_INCIDENTS 200
#define MOST_BITMAP_GROUPS 200
#define MOST_SUSPECTS 20

static const char page_markup[] = {
#embed "page.html" suffix(, 0)
};
static const char page_script[] = {
#embed "page.js" suffix(, 0)
};
static const char chart_library[] = {
#embed D3_SCRIPT suffix(, 0)
};
static const char chart_licence[] = {
#embed D3_LICENCE suffix(, 0)
};

struct page {
    FILE *out;
    const struct study *study;
    struct stack_lines stacks;
    struct suspect *suspects;
};

static json_t *safe_text(const char *text)
{
    return json_text_owned(text_escape(text));
}

static json_t *safe_text_owned(char *text)
{
    json_t *string = safe_text(text);

    free(text);
    return string;
}

/* Takes the value over. With no "<" in it, no text can end the script that holds it. */
static void print_value(FILE *out, const char *before, json_t *value)
{
    char *line = json_line(value);

    fputs(before, out);
    for (const char *at = line; *at; at++) {
        if (*at == '<')
            fputs("\\u003c", out);
        else
            fputc_unlocked(*at, out);
    }
    free(line);
}

static json_t *node_of(struct page *page, uint64_t stack, enum row row, enum kind kind)
{
    return json_count(
        call_tree_add(&page->stacks.tree, page->study->model, (uint32_t)stack, row, kind));
}

static json_t *verdict_json(struct page *page)
{
    struct verdict verdict = verdict_of(page->study, page->suspects);
    json_t *object = json_pack(
        "{ss so so so ss so so ss?}", "level", risk_terms[verdict.risk].key, "headline",
        safe_text(verdict.headline), "detail", safe_text(verdict.detail), "process",
        json_count(verdict.process ? verdict.process->record.id : 0), "kind",
        kind_terms[verdict.kind].key, "blame", json_text(verdict.blame), "node",
        verdict.blame ? node_of(page, verdict.stack, verdict.row, verdict.kind) : json_null(),
        "row", row_terms[verdict.row].prose);

    verdict_clear(&verdict);
    return object;
}

static json_t *series_json(const struct page *page, const struct model_process *process)
{
    const struct history_point *points = history_of(&page->study->history, process)->points;
    size_t count = arrlenu(points), stride = count / MOST_POINTS + 1;
    json_t *times = json_array(), *series = json_array();

    /* Counted from the last, so that it ends on the report's figures. */
    for (size_t i = (count - 1) % stride; count && i < count; i += stride)
        json_array_append_new(times, json_seconds(points[i].time));
    for (enum figure figure = 0; count && figure < FIGURE_COUNT; figure++) {
        json_t *values = json_array();
        bool is_measured = false, is_lower_bound = false;

        for (size_t i = (count - 1) % stride; i < count; i += stride) {
            const struct figures *figures = &points[i].figures;

            is_measured |= figures_have(figures, figure);
            is_lower_bound |= figures_is_lower_bound(figures, figure);
            json_array_append_new(
                values, json_count_if(figures_have(figures, figure), figures->value[figure]));
        }
        if (is_measured)
            json_array_append_new(
                series, json_pack("{ss ss sb sb sO}", "key", figure_terms[figure].key, "title",
                                  figure_terms[figure].prose, "isSize", figure_is_size(figure),
                                  "isLowerBound", is_lower_bound, "values", values));
        json_decref(values);
    }
    return json_pack("{so so}", "times", times, "figures", series);
}

static json_t *incidents_json(const struct model_process *process)
{
    struct incident *incidents = incidents_of(process);
    size_t count = arrlenu(incidents);
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++) {
        if (i < MOST_INCIDENTS / 2 || i + MOST_INCIDENTS / 2 >= count)
            json_array_append_new(list,
                                  json_pack("{so ss so}", "time", json_seconds(incidents[i].time),
                                            "level", risk_terms[incidents[i].risk].key, "text",
                                            safe_text(incidents[i].text)));
    }
    incidents_free(incidents);
    return json_pack("{so so}", "list", list, "count", json_count(count));
}

static json_t *bitmaps_json(struct page *page, const struct model_process *process)
{
    struct java_summary java = java_summary_of(process);
    json_t *groups = json_array();

    for (size_t i = 0; i < MIN(arrlenu(java.groups), MOST_BITMAP_GROUPS) &&
                       study_has_kind(page->study, process, KIND_BITMAP);
         i++) {
        const struct bitmap_record *bitmap = java.groups[i].example;

        if (study_has_stack(page->study, (uint32_t)bitmap->stack, ROW_NONE, KIND_BITMAP))
            json_array_append_new(
                groups, json_pack("{so so so so ss so}", "count", json_count(java.groups[i].count),
                                  "bytes", json_count_if(bitmap->storage, bitmap->bytes), "width",
                                  json_count(bitmap->width), "height", json_count(bitmap->height),
                                  "storage", storage_terms[bitmap->storage].prose, "node",
                                  node_of(page, bitmap->stack, ROW_NONE, KIND_BITMAP)));
    }
    java_summary_free(&java);
    return groups;
}

static json_t *suspects_json(struct page *page, const struct model_process *process)
{
    size_t count;
    const struct suspect *suspect = suspects_in(page->suspects, process, &count);
    json_t *list = json_array();

    for (size_t i = 0; i < MIN(count, MOST_SUSPECTS); i++, suspect++)
        json_array_append_new(list,
                              json_pack("{ss so so}", "kind", kind_terms[suspect->kind].advice,
                                        "text", json_text_owned(describe_suspect(suspect)), "node",
                                        node_of(page, suspect->stack, ROW_NONE, suspect->kind)));
    return list;
}

static json_t *process_json(struct page *page, const struct model_process *process)
{
    const struct process_record *record = &process->record;
    const struct space_record *space = model_space(process);
    json_t *pictures = json_array(), *notes = json_array(), *regions = json_object();

    array_for_each (picture, history_of(&page->study->history, process)->pictures)
        json_array_append_new(
            pictures, json_pack("[oo]", json_seconds(picture->time), safe_text(picture->cells)));
    array_for_each (note, process->kept[KEPT_NOTES])
        json_array_append_new(notes, safe_text(note->text[0]));
    array_for_each (detail, process->kept[KEPT_SPACE]) {
        if (detail->type == RECORD_REGION)
            json_object_set_new(regions, (char[]){REGION_LETTERS[detail->region.region], '\0'},
                                json_count(detail->region.bytes));
    }
    return json_pack("{so so so so so so so so sb so so so so so so so so}", "interval",
                     json_count(record->sample_interval), "id", json_count(record->id), "pid",
                     json_count(record->pid), "name", safe_text(process->name), "bits",
                     json_count(record->bits), "ending", json_text_owned(describe_ending(record)),
                     "start", json_seconds(record->start_time), "end",
                     json_seconds(model_age(page->study->model, process, 0)), "isToScale",
                     space && space->top <= 4 * GIB, "largestGap",
                     json_count_if(space, space ? space->largest_free : 0), "notes", notes,
                     "regions", regions, "pictures", pictures, "series", series_json(page, process),
                     "incidents", incidents_json(process), "bitmaps", bitmaps_json(page, process),
                     "suspects", suspects_json(page, process));
}

static json_t *terms_json(const struct page *page)
{
    const struct model *model = page->study->model;
    json_t *kinds = json_array(), *regions = json_object(), *gaps = json_array(),
           *times = json_array();
    char **sentences = describe_gaps(model);

    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        json_array_append_new(kinds,
                              json_pack("{ss ss ss sb}", "key", kind_terms[kind].key, "title",
                                        kind_terms[kind].advice, "thing", kind_terms[kind].prose,
                                        "hasBytes", kind_has_bytes(kind)));
    for (enum region region = 0; region < REGION_COUNT; region++)
        json_object_set_new(regions, (char[]){REGION_LETTERS[region], '\0'},
                            json_string(region_terms[region].prose));
    array_for_each (sentence, sentences)
        json_array_append_new(gaps, safe_text_owned(*sentence));
    arrfree(sentences);
    array_for_each (checkpoint, page->study->history.checkpoints)
        json_array_append_new(times, json_seconds(checkpoint->time));
    return json_pack(
        "{so so so so so so so so sb}", "file", safe_text(text_base_name(page->study->path)),
        "kernel", safe_text(model->kernel), "began", json_seconds(model->session.wall_time_ns),
        "seconds", json_seconds(model->tick.time), "kinds", kinds, "regions", regions, "gaps", gaps,
        "checkpoints", times, "isFiltered", page->study->question->frames != NULL);
}

/* These arrays can hold millions of numbers, which as JSON values would take gigabytes. */
static void print_lines(struct page *page)
{
    struct stack_lines *stacks = &page->stacks;
    const struct checkpoint *checkpoints = page->study->history.checkpoints;
    struct amount *last = must_calloc(arrlenu(stacks->list), sizeof(*last));

    fputs(",\n\"lines\": [0,0,0", page->out);
    for (const struct stack_line *line = stacks->list + 1;
         line < stacks->list + arrlen(stacks->list); line++)
        fprintf(page->out, ",%" PRIu64 ",%d,%u", line->process->record.id, line->kind, line->node);
    fputs("],\n\"changes\": [", page->out);
    array_for_each (checkpoint, checkpoints) {
        const char *separator = "";

        fputs(checkpoint > checkpoints ? ",\n[" : "[", page->out);
        lines_step(&stacks->lines, checkpoint);
        array_for_each (line, stacks->lines.changed) {
            struct amount live = line_live(&stacks->lines.totals[*line]);

            if (live.bytes == last[*line].bytes && live.count == last[*line].count)
                continue;
            fprintf(page->out, "%s%u,%" PRId64 ",%" PRId64, separator, *line,
                    (int64_t)(live.bytes - last[*line].bytes),
                    (int64_t)(live.count - last[*line].count));
            last[*line] = live;
            separator = ",";
        }
        fputc(']', page->out);
        progress_show("writing the page", (uint64_t)(checkpoint - checkpoints),
                      arrlenu(checkpoints));
    }
    fputc(']', page->out);
    free(last);
}

static void print_tree(struct page *page)
{
    struct call_tree *tree = &page->stacks.tree;

    fputs(",\n\"nodes\": [0,0", page->out);
    for (size_t id = 1; id < arrlenu(tree->nodes); id++)
        fprintf(page->out, ",%u,%u", tree->nodes[id].caller, tree->nodes[id].frame);
    fputs("],\n\"frames\": [0,0,0", page->out);
    for (size_t id = 1; id < arrlenu(tree->frames); id++) {
        const struct tree_frame *frame = &tree->frames[id];
        const char *library = frame->shown.function ? frame->shown.library : NULL;

        fprintf(page->out, ",%u,%u,%" PRIu64, frame->name,
                frame->file ?: call_tree_text(tree, library ?: ""),
                frame->file ? frame->shown.line : 0);
    }
    fputs("],\n\"texts\": [", page->out);
    map_for_each (text, tree->texts)
        print_value(page->out, text > tree->texts ? "," : "", json_text(text->key));
    fputc(']', page->out);
}

void export_html(const struct export_job *job)
{
    struct page page = {.out = job->out, .study = job->study, .suspects = suspects_of(job->study)};
    const char *separator = "";

    stack_lines_init(&page.stacks, job->study);
    fputs(page_markup, job->out);
    print_value(job->out,
                "<script id=\"data\" type=\"application/json\">{\"trace\": ", terms_json(&page));
    print_value(job->out, ",\n\"verdict\": ", verdict_json(&page));
    fputs(",\n\"processes\": [", job->out);
    study_for_each_process (process, job->study) {
        print_value(job->out, separator, process_json(&page, process));
        separator = ",\n";
    }
    fputc(']', job->out);
    print_lines(&page);
    print_tree(&page);
    fprintf(job->out,
            "}</script>\n<script type=\"text/plain\" "
            "id=\"licence-of-d3\">\n%s</script>\n<script>\n%s\n</script>\n<script>\n%s</script>\n",
            chart_licence, chart_library, page_script);
    stack_lines_clear(&page.stacks);
    arrfree(page.suspects);
}
