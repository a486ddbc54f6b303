/* docs/exports.md has the importer's rules that this keeps to. */
#include <sys/param.h>

#include "base/containers.h"
#include "base/progress.h"
#include "base/text.h"
#include "export/export.h"
#include "export/incidents.h"
#include "export/message.h"
#include "export/stack_lines.h"
#include "model/estimates.h"
#include "model/words.h"
#include "perfetto.pb-c.h"
#include "view/verdict.h"

/* Far from the small numbers that Perfetto's own service gives out, since traces can be joined. */
#define SEQUENCE 0x6d747263
#define FIRST_UUID (0x6d74ULL << 48)
#define TRACKS_PER_PID 64

enum {
    STATE_CLEARED = 1,
    NEEDS_STATE = 2
};
enum {
    REALTIME = 1,
    MONOTONIC = 3,
    MONOTONIC_COARSE = 4,
    BOOTTIME = 6
};
enum {
    INSTANT = 3,
    COUNTER = 4
};
enum {
    UNIT_COUNT = 2,
    UNIT_BYTES = 3
};
enum {
    PROCESS_TRACK,
    INCIDENT_TRACK,
    FIRST_COUNTER_TRACK
};

static const struct {
    const char *heap, *leaf;
} heaps[KIND_COUNT] = {
    [KIND_NATIVE] = {"libc.malloc", "malloc"},
    [KIND_MMAP] = {"mappings", "mmap"},
    [KIND_JNI_GLOBAL] = {"jni.global", "NewGlobalRef"},
    [KIND_JNI_WEAK] = {"jni.weak", "NewWeakGlobalRef"},
    [KIND_JAVA_LARGE] = {"java.large", "new large object"},
    [KIND_BITMAP] = {"bitmaps", "new bitmap"},
};

struct writer {
    FILE *out;
    const struct study *study;
    struct stack_lines stacks;
    uint64_t dump_count;
};

#define PF(type, name, ...) MESSAGE(Pf__##type, pf__##name##__descriptor, __VA_ARGS__)
#define WRITE(writer, time, flags, ...)                                                            \
    message_write(                                                                                 \
        (writer)->out,                                                                             \
        PF(Trace, trace,                                                                           \
           .packet = PF(                                                                           \
               Packet, packet, .timestamp = (writer)->study->model->session.boot_time_ns + (time), \
               .trusted_packet_sequence_id = SEQUENCE, .sequence_flags = (flags), __VA_ARGS__)))
#define INTERN(writer, ...) \
    WRITE(writer, 0, NEEDS_STATE, .interned_data = PF(InternedData, interned_data, __VA_ARGS__))
#define STRING(id, bytes, size) \
    PF(InternedString, interned_string, .iid = (id), .str = {size, (uint8_t *)(bytes)})

static uint64_t monotonic_start(const struct model *model)
{
    return model->session.awake_time_ns ?: model->session.boot_time_ns;
}

static void write_clocks(struct writer *writer)
{
    const struct model *model = writer->study->model;
    Pf__Clock *clocks[] = {
        PF(Clock, clock, .clock_id = BOOTTIME, .timestamp = model->session.boot_time_ns),
        PF(Clock, clock, .clock_id = MONOTONIC, .timestamp = monotonic_start(model)),
        PF(Clock, clock, .clock_id = MONOTONIC_COARSE, .timestamp = monotonic_start(model)),
        PF(Clock, clock, .clock_id = REALTIME, .timestamp = model->session.wall_time_ns),
    };

    WRITE(writer, 0, 0,
          .clock_snapshot = PF(ClockSnapshot, clock_snapshot, .n_clocks = COUNT_OF(clocks),
                               .clocks = clocks, .primary_trace_clock = BOOTTIME));
    WRITE(writer, 0, STATE_CLEARED, .interned_data = PF(InternedData, interned_data));
}

/* Mapping 1 is for the frames that no file holds. `parts` counts the pieces of paths so far. */
static void write_mapping(struct writer *writer, uint64_t id, const char *path,
                          const char *build_id, uint64_t *parts)
{
    char *safe = text_escape(path), *rest;
    uint64_t *path_ids = NULL;
    uint8_t *raw = NULL;

    for (char *part = strtok_r(safe, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        arrput(path_ids, ++*parts);
        INTERN(writer, .mapping_paths = STRING(*parts, part, strlen(part)));
    }
    for (const char *at = build_id; at[0] && at[1]; at += 2)
        arrput(raw, (uint8_t)strtoul((char[]){at[0], at[1], '\0'}, NULL, 16));
    INTERN(writer, .build_ids = STRING(id, raw, arrlenu(raw)),
           .mappings = PF(Mapping, mapping, .iid = id, .build_id = id,
                          .n_path_string_ids = arrlenu(path_ids), .path_string_ids = path_ids));
    arrfree(path_ids);
    arrfree(raw);
    free(safe);
}

static void write_frames(struct writer *writer)
{
    const struct call_tree *tree = &writer->stacks.tree;
    uint8_t *written = must_calloc(shlenu(tree->texts), 1);
    uint64_t parts = 0;
    enum {
        AS_NAME = 1,
        AS_FILE = 2
    };

    write_mapping(writer, 1, "memtraced", "", &parts);
    for (size_t id = 1; id < arrlenu(tree->modules); id++)
        write_mapping(writer, id + 1, tree->modules[id]->path, tree->modules[id]->build_id, &parts);
    for (size_t id = 1; id < arrlenu(tree->frames); id++) {
        const struct tree_frame *frame = &tree->frames[id];
        const char *name = tree->texts[frame->name].key, *file = tree->texts[frame->file].key;

        INTERN(writer,
               .function_names = frame->name && !(written[frame->name] & AS_NAME)
                                     ? STRING(frame->name, name, strlen(name))
                                     : NULL,
               .source_paths = frame->file && !(written[frame->file] & AS_FILE)
                                   ? STRING(frame->file, file, strlen(file))
                                   : NULL,
               .frames =
                   PF(Frame, frame, .iid = id, .function_name_id = frame->name,
                      .mapping_id = frame->module + 1, .rel_pc = frame->shown.address,
                      .has_source_path_iid = frame->file, .source_path_iid = frame->file,
                      .has_line_number = frame->file, .line_number = (uint32_t)frame->shown.line));
        written[frame->name] |= AS_NAME;
        written[frame->file] |= AS_FILE;
    }
    free(written);
}

static void write_stacks(struct writer *writer)
{
    struct stack_lines *stacks = &writer->stacks;
    uint64_t *frames = NULL;

    /* The importer keeps totals by pid and stack, so each heap of each program has its own leaf. */
    for (struct stack_line *line = stacks->list + 1; line < stacks->list + arrlen(stacks->list);
         line++)
        line->node = call_tree_add_label(&stacks->tree, line->node, heaps[line->kind].leaf,
                                         line->process->record.id);
    write_frames(writer);
    for (size_t id = 1; id < arrlenu(stacks->list); id++) {
        array_clear(frames);
        for (uint32_t node = stacks->list[id].node; node; node = stacks->tree.nodes[node].caller)
            arrins(frames, 0, stacks->tree.nodes[node].frame);
        INTERN(writer, .callstacks = PF(Callstack, callstack, .iid = id,
                                        .n_frame_ids = arrlenu(frames), .frame_ids = frames));
    }
    arrfree(frames);
}

/* Of the lines from `first` up to `past`, which are of one process and kind. */
static void write_dump(struct writer *writer, uint64_t time, const uint32_t *first,
                       const uint32_t *past)
{
    const struct model *model = writer->study->model;
    const struct stack_line *line = &writer->stacks.list[*first];
    const struct process_record *process = &line->process->record;
    Pf__HeapSample *samples = NULL, **pointers = NULL;
    /* What it held is no part of the next program's heap. */
    char *name = must_format("%s%s", heaps[line->kind].heap,
                             process->ending == ENDING_EXEC ? " before exec" : "");

    for (const uint32_t *id = first; id < past; id++) {
        const struct line_totals *totals = &writer->stacks.lines.totals[*id];

        arrput(samples,
               *PF(HeapSample, heap_sample, .callstack_id = *id,
                   .self_allocated = totals->added.bytes, .self_freed = totals->removed.bytes,
                   .alloc_count = totals->added.count, .free_count = totals->removed.count));
    }
    array_for_each (sample, samples)
        arrput(pointers, sample);
    WRITE(writer, time, NEEDS_STATE,
          .profile_packet =
              PF(ProfilePacket, profile_packet, .index = writer->dump_count++,
                 .process_dumps = PF(
                     HeapDump, heap_dump, .pid = process->pid, .n_samples = arrlenu(pointers),
                     .samples = pointers, .from_startup = process->flags & PROCESS_FROM_START,
                     .disconnected = !model->ended,
                     .buffer_overran = model->tick.lost_events || model->tick.lost_stacks ||
                                       model->totals_spoiled,
                     .timestamp = monotonic_start(model) +
                                  (process->ending ? MIN(time, process->end_time) : time),
                     .heap_name = name,
                     .sampling_interval_bytes =
                         is_estimated(line->process, line->kind) ? process->sample_interval : 1)));
    arrfree(samples);
    arrfree(pointers);
    free(name);
}

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void write_dumps(struct writer *writer)
{
    struct stack_lines *stacks = &writer->stacks;
    const struct checkpoint *checkpoints = writer->study->history.checkpoints;

    array_for_each (checkpoint, checkpoints) {
        lines_step(&stacks->lines, checkpoint);
        uint32_t *changed = stacks->lines.changed;

        array_sort(changed, compare_ids);
        for (size_t first = 0, past = 0; first < arrlenu(changed); first = past) {
            const struct stack_line *line = &stacks->list[changed[first]];

            while (past < arrlenu(changed) &&
                   stacks->list[changed[past]].process == line->process &&
                   stacks->list[changed[past]].kind == line->kind)
                past++;
            write_dump(writer, checkpoint->time, changed + first, changed + past);
        }
        progress_show("writing heap profiles", (uint64_t)(checkpoint - checkpoints),
                      arrlenu(checkpoints));
    }
}

struct tracks {
    struct {
        uint64_t key;
        bool value;
    } *declared;
};

/* The programs that one process runs share its tracks. */
static uint64_t track(struct writer *writer, struct tracks *tracks, uint64_t pid, uint64_t number,
                      const char *name, int unit)
{
    uint64_t parent = FIRST_UUID + pid * TRACKS_PER_PID, uuid = parent + number;

    if (!hmget(tracks->declared, uuid))
        WRITE(writer, 0, 0,
              .track_descriptor =
                  PF(TrackDescriptor, track_descriptor, .uuid = uuid, .name = (char *)name,
                     .has_parent_uuid = true, .parent_uuid = parent,
                     .counter =
                         unit ? PF(CounterDescriptor, counter_descriptor, .unit = unit) : NULL));
    hmput(tracks->declared, uuid, true);
    return uuid;
}

static void write_instant(struct writer *writer, struct tracks *tracks, uint64_t pid, uint64_t time,
                          const char *text)
{
    uint64_t uuid = track(writer, tracks, pid, INCIDENT_TRACK, "memtraced alerts", 0);
    char *safe = text_escape(text);

    WRITE(writer, time, 0,
          .track_event =
              PF(TrackEvent, track_event, .type = INSTANT, .track_uuid = uuid, .name = safe));
    free(safe);
}

static void write_counters(struct writer *writer, struct tracks *tracks,
                           const struct model_process *process)
{
    const struct history_point *points = history_of(&writer->study->history, process)->points;

    array_for_each (point, points) {
        const struct figures *now = &point->figures,
                             *before = point > points ? &point[-1].figures : &(struct figures){0};

        for (enum figure figure = 0; figure < FIGURE_COUNT; figure++) {
            if (!figures_have(now, figure) ||
                (figures_have(before, figure) && before->value[figure] == now->value[figure]))
                continue;
            bool is_lower_bound = figures_is_lower_bound(now, figure),
                 is_estimate = figure == FIGURE_TRACED && now->traced_error;
            char *name =
                must_format("%s%s%s", figure_terms[figure].prose, is_estimate ? " (estimated)" : "",
                            is_lower_bound ? " (at least)" : "");
            uint64_t uuid = track(writer, tracks, process->record.pid,
                                  FIRST_COUNTER_TRACK + 2 * figure + is_lower_bound, name,
                                  figure_is_size(figure) ? UNIT_BYTES : UNIT_COUNT);

            WRITE(writer, point->time, 0,
                  .track_event =
                      PF(TrackEvent, track_event, .type = COUNTER, .track_uuid = uuid,
                         .has_counter_value = true, .counter_value = (int64_t)now->value[figure]));
            free(name);
        }
    }
}

static void write_process(struct writer *writer, const struct model_process *process)
{
    const struct process_record *record = &process->record;
    char *name = text_escape(process->name);

    WRITE(writer, record->start_time, 0,
          .process_tree =
              PF(ProcessTree, process_tree,
                 .processes = PF(Process, process, .pid = (int32_t)record->pid,
                                 .ppid = (int32_t)record->parent_pid, .cmdline = name)));
    WRITE(writer, 0, 0,
          .track_descriptor = PF(TrackDescriptor, track_descriptor,
                                 .uuid = FIRST_UUID + record->pid * TRACKS_PER_PID + PROCESS_TRACK,
                                 .process = PF(ProcessDescriptor, process_descriptor,
                                               .pid = (int32_t)record->pid, .process_name = name)));
    free(name);
}

static void write_events(struct writer *writer, struct tracks *tracks,
                         const struct model_process *process, char **gaps)
{
    struct incident *incidents = incidents_of(process);

    write_counters(writer, tracks, process);
    array_for_each (incident, incidents)
        write_instant(writer, tracks, process->record.pid, incident->time, incident->text);
    array_for_each (gap, gaps) {
        char *text = must_format("INCOMPLETE: %s", *gap);

        write_instant(writer, tracks, process->record.pid,
                      model_age(writer->study->model, process, 0), text);
        free(text);
    }
    if (is_estimated(process, KIND_NATIVE)) {
        struct amount live = totals_live(&process->books[KIND_NATIVE].totals);
        char *text =
            must_format("SAMPLED: the heap ends at %s%s", format_size(live.bytes).text,
                        format_error(estimate_error(process->record.sample_interval, live)).text);

        write_instant(writer, tracks, process->record.pid,
                      model_age(writer->study->model, process, 0), text);
        free(text);
    }
    array_for_each (note, process->kept[KEPT_NOTES])
        write_instant(writer, tracks, process->record.pid, process->record.start_time,
                      note->text[0]);
    incidents_free(incidents);
}

void export_perfetto(const struct export_job *job)
{
    struct writer writer = {.out = job->out, .study = job->study};
    char **gaps = describe_gaps(job->study->model);
    struct tracks tracks = {0};

    stack_lines_init(&writer.stacks, job->study);
    write_clocks(&writer);
    study_for_each_process (process, job->study)
        write_process(&writer, process);
    write_stacks(&writer);
    write_dumps(&writer);
    study_for_each_process (process, job->study)
        write_events(&writer, &tracks, process, gaps);
    array_for_each (gap, gaps)
        free(*gap);
    arrfree(gaps);
    hmfree(tracks.declared);
    stack_lines_clear(&writer.stacks);
}
