#include <unistd.h>

#include "model/keyframe.h"
#include "model/load.h"
#include "proc/proc.h"
#include "rig.h"
#include "trace/format.h"
#include "trace/writer.h"
#include "view/report.h"

#define TICKS 12
#define KEYFRAME_AFTER 6

struct sample {
    char *bytes;
    size_t size;
    size_t tick_ends[TICKS];
    size_t keyframe_start;
    char *report;
};

/* Tick n leaves n + 1 blocks live. */
static struct sample make_sample(void)
{
    struct rig *rig = rig_new(ARCH_X86_64);
    struct output_file file = {.fd = memory_file(NULL, 0)};
    struct trace_writer *writer = trace_writer_new(&file);
    struct sample sample = {0};
    uint8_t *records = NULL;

    for (int tick = 0; tick < TICKS; tick++) {
        rig_malloc(rig, tick % RIG_THREADS, tick % 5, 100, 0x1000 + 16 * (uint64_t)tick);
        rig_tick(rig);
        cr_assert(!trace_write(writer, arrlast(rig->ticks), arrlenu(arrlast(rig->ticks))));
        sample.tick_ends[tick] = (size_t)lseek(file.fd, 0, SEEK_CUR);
        if (tick == KEYFRAME_AFTER) {
            sample.keyframe_start = sample.tick_ends[tick];
            records = model_keyframe(rig->model);
            cr_assert(!trace_write_keyframe(writer, records, arrlenu(records)));
            arrfree(records);
        }
    }
    record_append(&records, RECORD_END, NULL, 0, NULL, NULL);
    cr_assert(!trace_write(writer, records, arrlenu(records)));
    model_apply(rig->model, records, arrlenu(records));
    sample.report = report_of(rig->model, false);
    sample.bytes = read_whole_file(path_of_fd(file.fd), &sample.size);
    arrfree(records);
    trace_writer_free(writer);
    close(file.fd);
    rig_free(rig);
    return sample;
}

static void free_sample(struct sample *sample)
{
    free(sample->bytes);
    free(sample->report);
}

static struct model *load(const char *bytes, size_t size)
{
    int fd = memory_file(bytes, size);
    struct model *model = model_load(path_of_fd(fd), UINT64_MAX, NULL);

    close(fd);
    return model;
}

static void silence(void)
{
    cr_assert(freopen("/dev/null", "w", stderr));
}

static void expect_ticks_before(const struct sample *sample, struct model *model, size_t offset)
{
    uint64_t whole = 0;

    while (whole < TICKS && sample->tick_ends[whole] <= offset)
        whole++;
    cr_assert(model, "offset %zu", offset);
    uint64_t live =
        arrlen(model->processes) > 1 ? model->processes[1].books[0].totals.added.count : 0;
    cr_assert(live == whole && !model_is_complete(model), "offset %zu", offset);
    model_free(model);
}

Test(trace, cut_at_any_byte_it_reads_up_to_there, .init = silence)
{
    struct sample sample = make_sample();

    for (size_t size = 0; size < sizeof(struct trace_header); size++)
        cr_assert_null(load(sample.bytes, size));
    for (size_t size = sizeof(struct trace_header); size < sample.size; size++)
        expect_ticks_before(&sample, load(sample.bytes, size), size);
    free_sample(&sample);
}

Test(trace, damaged_at_any_byte_it_reads_up_to_there, .init = silence)
{
    struct sample sample = make_sample();

    for (size_t at = sizeof(struct trace_header); at < sample.size; at++) {
        sample.bytes[at] ^= 0x10;
        expect_ticks_before(&sample, load(sample.bytes, sample.size), at);
        sample.bytes[at] ^= 0x10;
    }
    free_sample(&sample);
}

Test(trace, a_reader_that_starts_at_a_keyframe_gets_the_same_report)
{
    struct sample sample = make_sample();
    size_t header = sizeof(struct trace_header), rest = sample.size - sample.keyframe_start;
    struct model *models[2] = {load(sample.bytes, sample.size)};

    memmove(sample.bytes + header, sample.bytes + sample.keyframe_start, rest);
    models[1] = load(sample.bytes, header + rest);
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        char *report = report_of(models[i], false);

        cr_expect(model_is_complete(models[i]));
        cr_expect_str_eq(report, sample.report);
        free(report);
        model_free(models[i]);
    }
    free_sample(&sample);
}

Test(trace, a_chunk_past_the_size_limit_is_refused_unread, .init = silence)
{
    struct {
        struct trace_header file;
        struct chunk_header chunk;
    } bomb = {{TRACE_MAGIC, TRACE_VERSION}, {.size = UINT32_MAX, .stored_size = UINT32_MAX}};
    struct model *model = load((const char *)&bomb, sizeof(bomb));

    cr_assert(model && !model->ended);
    model_free(model);
}

Test(trace, the_model_does_not_grow_with_the_length_of_a_trace)
{
    struct rig *rig = rig_new(ARCH_X86_64);
    size_t sizes[2] = {0};

    for (int tick = 1; tick <= 10000; tick++) {
        rig_malloc(rig, 0, tick % RIG_SITES, 100, 0x1000);
        rig_enter(rig, 0, 0, 0, "free", 0x1000, 0);
        rig_tick(rig);
        if (tick == 100 || tick == 10000) {
            uint8_t *whole_state = model_keyframe(rig->model);

            sizes[tick > 100] = arrlenu(whole_state);
            arrfree(whole_state);
        }
    }
    /* Only the numbers get longer. */
    cr_expect(sizes[1] < sizes[0] * 3 / 2);
    rig_free(rig);
}

Test(record, what_is_written_is_read_back)
{
    for (uint64_t seed = 0; seed < 2000; seed++) {
        uint64_t state = seed << 32, fields[RECORD_FIELDS] = {0};
        size_t count = random_below(&state, RECORD_FIELDS + 1);
        const char *text = seed % 3 ? "text" : NULL;
        uint8_t *bytes = NULL;
        struct record record;

        for (size_t i = 0; i < count; i++)
            fields[i] = random_next(&state) >> random_below(&state, 64) >> random_below(&state, 9);
        record_append(&bytes, (enum record_type)seed, fields, count * sizeof(*fields), text, NULL);
        const uint8_t *at = bytes, *end = bytes + arrlen(bytes);
        cr_assert(record_decode(&at, end, &record) && at == end && record.type == seed &&
                  !memcmp(record.fields, fields, sizeof(fields)) &&
                  !strcmp(record.text[0], text ?: ""));
        at = bytes;
        cr_assert_not(record_decode(&at, end - 1, &record));
        arrfree(bytes);
    }
}

/* Small numbers, so that many records refer to something and the rest just miss. */
Test(record, whatever_a_model_accepts_it_can_report)
{
    const struct report_options options = {.all_stacks = true, .max_stacks = 3, .max_frames = 3};
    FILE *nowhere = fopen("/dev/null", "w");
    size_t accepted = 0;

    for (uint64_t seed = 0; seed < 300; seed++) {
        struct model *model = model_new();
        uint64_t state = seed << 32, fields[RECORD_FIELDS];

        for (int i = 0; i < 600; i++) {
            uint8_t *bytes = NULL;

            for (size_t field = 0; field < RECORD_FIELDS; field++)
                fields[field] =
                    random_below(&state, 50) ? random_below(&state, 4) : random_next(&state);
            record_append(&bytes, (enum record_type)random_below(&state, 32), fields,
                          sizeof(fields), "main", "");
            accepted += model_apply(model, bytes, arrlenu(bytes));
            arrfree(bytes);
        }
        report_text(nowhere, model, &options);
        report_json(nowhere, model, &options);
        model_free(model);
    }
    cr_expect(accepted > 10000);
    fclose(nowhere);
}
