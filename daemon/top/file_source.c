#include <sys/param.h>

#include "base/text.h"
#include "model/load.h"
#include "top/source.h"
#include "view/report.h"

struct file_source {
    struct source source;
    uint8_t *records;
    struct story all, one;
};

static void advance(struct file_source *file, struct story *story, uint64_t process)
{
    uint64_t time = file->source.time;

    if (!story->now.model || story->process != process || story->now.model->tick.time > time)
        story_begin(story, file->records, process);
    story_advance(story, time);
}

static const char *summaries_of(struct source *source, struct summary **summaries)
{
    struct file_source *file = (struct file_source *)source;

    advance(file, &file->all, 0);
    array_clear(*summaries);
    model_for_each_process (process, file->all.now.model)
        arrput(*summaries, summary_of(file->all.now.model, process));
    return NULL;
}

static const struct story *story_of(struct source *source, uint64_t id)
{
    struct file_source *file = (struct file_source *)source;

    advance(file, &file->one, id);
    return story_process(&file->one, &file->one.now) ? &file->one : NULL;
}

static int print_json(struct source *source, FILE *out, const struct summary *summaries)
{
    const struct model *model = ((struct file_source *)source)->all.now.model;
    struct shown_process *processes = NULL;

    array_for_each (summary, summaries)
        arrput(processes, ((struct shown_process){model, &model->processes[summary->id]}));
    report_json_of(out, model, processes, &(struct report_options){0});
    arrfree(processes);
    return 0;
}

static void free_source(struct source *source)
{
    struct file_source *file = (struct file_source *)source;

    story_clear(&file->all);
    story_clear(&file->one);
    arrfree(file->records);
    free(file);
}

struct source *file_source_new(const char *path, const struct selection *selection)
{
    static const struct source_kind kind = {.summaries = summaries_of,
                                            .story = story_of,
                                            .print_json = print_json,
                                            .free = free_source};
    struct file_source *file = NEW(struct file_source);
    struct model *model = model_load_with_records(path, &file->records);
    bool is_loaded = model;

    file->source = (struct source){&kind, *selection, text_base_name(path), -1, .is_file = true};
    if (model) {
        file->source.time = file->source.length = model->tick.time;
        file->source.start = arrlen(model->processes) > 1
                                 ? MIN(model->processes[1].record.start_time, model->tick.time)
                                 : 0;
    }
    model_free(model);
    if (!is_loaded)
        free_source(&file->source);
    return is_loaded ? &file->source : NULL;
}
