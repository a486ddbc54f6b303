#include <inttypes.h>

#include "base/containers.h"
#include "base/progress.h"
#include "base/text.h"
#include "export/export.h"
#include "export/message.h"
#include "model/call_tree.h"
#include "model/estimates.h"
#include "model/words.h"
#include "pprof.pb-c.h"
#include "view/verdict.h"

/* A trace has no load addresses, so each file is given a stretch of its own. */
#define MAPPING_BITS 40
#define PROFILE(...) MESSAGE(Pprof__Profile, pprof__profile__descriptor, __VA_ARGS__)

struct profile {
    FILE *out;
    struct call_tree tree;
};

static Pprof__ValueType value_type(struct profile *profile, const char *type, const char *unit)
{
    return *MESSAGE(Pprof__ValueType, pprof__value_type__descriptor,
                    .type = call_tree_text(&profile->tree, type),
                    .unit = call_tree_text(&profile->tree, unit));
}

static void write_comment(struct profile *profile, char *text)
{
    message_write(profile->out,
                  PROFILE(.has_comment = true, .comment = call_tree_text(&profile->tree, text)));
    free(text);
}

static void write_gaps(struct profile *profile, const struct model *model, const char *whose)
{
    char **gaps = describe_gaps(model);

    array_for_each (gap, gaps) {
        write_comment(profile, must_format("INCOMPLETE%s: %s", whose, *gap));
        free(*gap);
    }
    arrfree(gaps);
}

static void write_header(struct profile *profile, const struct export_job *job)
{
    const struct model *model = job->study->model;
    int64_t interval = 1;

    study_for_each_process (process, job->study)
        interval =
            is_estimated(process, job->kind) ? (int64_t)process->record.sample_interval : interval;
    Pprof__ValueType types[] = {
        value_type(profile, "alloc_objects", "count"), value_type(profile, "alloc_space", "bytes"),
        value_type(profile, "inuse_objects", "count"), value_type(profile, "inuse_space", "bytes")};
    Pprof__ValueType *columns[] = {types, types + 1, types + 2, types + 3},
                     period = value_type(profile, "space", "bytes");

    message_write(
        profile->out,
        PROFILE(.n_sample_type = COUNT_OF(columns), .sample_type = columns, .has_time_nanos = true,
                .time_nanos = (int64_t)model->session.wall_time_ns, .has_duration_nanos = true,
                .duration_nanos = (int64_t)model->tick.time, .period_type = &period,
                .has_period = true, .period = interval, .has_default_sample_type = true,
                .default_sample_type = types[kind_has_bytes(job->kind) ? 3 : 2].type));
    write_comment(profile, must_format("memtraced: %s", kind_terms[job->kind].advice));
    write_gaps(profile, model, "");
    if (job->study->base)
        write_gaps(profile, job->study->base->model, " BASE");
}

static Pprof__Label label(struct profile *profile, const char *key, const char *text)
{
    return *MESSAGE(Pprof__Label, pprof__label__descriptor,
                    .key = call_tree_text(&profile->tree, key),
                    .str = call_tree_text(&profile->tree, text));
}

static void write_samples(struct profile *profile, const struct export_job *job,
                          const struct model_process *process)
{
    struct holders holders = study_holders(job->study, process, job->kind);
    char *pid = must_format("%" PRIu64, process->record.pid);
    Pprof__Label name_label =
                     label(profile, "process", *process->name ? process->name : "[unnamed]"),
                 pid_label = label(profile, "pid", pid);
    Pprof__Label *labels[] = {&name_label, &pid_label};
    uint64_t *locations = NULL;

    if (is_estimated(process, job->kind))
        write_comment(
            profile,
            must_format("SAMPLED: pid %s holds %s%s", pid,
                        format_size((uint64_t)llabs((int64_t)holders.total.held.bytes)).text,
                        format_error(holder_error(process, &holders.total)).text));

    array_for_each (holder, holders.list) {
        /* What had been allocated by the peak is not known. */
        struct amount added = job->study->question->at_peak ? (struct amount){0} : holder->added;
        int64_t values[] = {(int64_t)added.count, (int64_t)added.bytes, (int64_t)holder->held.count,
                            (int64_t)holder->held.bytes};

        if (!added.count && !holder_is_shown(holder, false))
            continue;
        array_clear(locations);
        for (uint32_t node = call_tree_add(&profile->tree, holder->model, holder->stack,
                                           holder->row, job->kind);
             node; node = profile->tree.nodes[node].caller)
            arrput(locations, profile->tree.nodes[node].frame);
        message_write(
            profile->out,
            PROFILE(.sample = MESSAGE(Pprof__Sample, pprof__sample__descriptor,
                                      .n_location_id = arrlenu(locations), .location_id = locations,
                                      .n_value = COUNT_OF(values), .value = values,
                                      .n_label = COUNT_OF(labels), .label = labels)));
        progress_show("writing stacks", (uint64_t)(holder - holders.list), arrlenu(holders.list));
    }
    arrfree(locations);
    free(pid);
    holders_free(&holders);
}

static void write_mapping(struct profile *profile, uint64_t id)
{
    const struct model_module *module = profile->tree.modules[id];

    message_write(
        profile->out,
        PROFILE(.mapping = MESSAGE(Pprof__Mapping, pprof__mapping__descriptor, .id = id,
                                   .memory_start = id << MAPPING_BITS,
                                   /* pprof joins mappings that touch. */
                                   .memory_limit = ((id + 1) << MAPPING_BITS) - GIB,
                                   .filename = call_tree_text(&profile->tree, module->path),
                                   .build_id = call_tree_text(&profile->tree, module->build_id),
                                   .has_functions = true)));
}

/* pprof takes the first for the program. */
static void write_mappings(struct profile *profile)
{
    size_t count = arrlenu(profile->tree.modules), program = 0;

    for (size_t id = count - 1; id; id--) {
        const struct model_module *module = profile->tree.modules[id];

        if (!module->is_java && *module->path != '[' &&
            !strstr(text_base_name(module->path), ".so"))
            program = id;
    }
    if (program)
        write_mapping(profile, program);
    for (size_t id = 1; id < count; id++) {
        if (id != program)
            write_mapping(profile, id);
    }
}

static void write_locations(struct profile *profile)
{
    struct {
        uint64_t key, value;
    } *functions = NULL;

    for (uint64_t id = 1; id < arrlenu(profile->tree.frames); id++) {
        const struct tree_frame *frame = &profile->tree.frames[id];
        uint64_t key = (uint64_t)frame->name << 32 | frame->file, function = hmget(functions, key);
        /* With no file, a Java frame's line may be a dex pc, which only a mapping can interpret. */
        int64_t line = frame->file ? (int64_t)frame->shown.line : 0;

        if (!function) {
            function = hmlenu(functions) + 1;
            hmput(functions, key, function);
            message_write(profile->out,
                          PROFILE(.function = MESSAGE(Pprof__Function, pprof__function__descriptor,
                                                      .id = function, .name = frame->name,
                                                      .filename = frame->file)));
        }
        message_write(
            profile->out,
            PROFILE(.location = MESSAGE(Pprof__Location, pprof__location__descriptor, .id = id,
                                        .mapping_id = frame->module,
                                        .address = ((uint64_t)frame->module << MAPPING_BITS) +
                                                   frame->shown.address,
                                        .line = MESSAGE(Pprof__Line, pprof__line__descriptor,
                                                        .function_id = function, .line = line))));
    }
    hmfree(functions);
}

void export_pprof(const struct export_job *job)
{
    struct profile profile = {.out = job->out};

    call_tree_init(&profile.tree);
    write_header(&profile, job);
    study_for_each_process (process, job->study) {
        if (study_has_kind(job->study, process, job->kind))
            write_samples(&profile, job, process);
    }
    write_mappings(&profile);
    write_locations(&profile);
    map_for_each (text, profile.tree.texts)
        message_write(job->out, PROFILE(.string_table = text->key));
    call_tree_clear(&profile.tree);
}
