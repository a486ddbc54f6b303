/* A trace file; or a byte that picks a command, and then bare records, which no checksum guards. */
#include "fuzz.h"

#include "model/load.h"
#include "top/pages.h"
#include "trace/format.h"
#include "trace/writer.h"

[[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static const struct {
    const struct command *command;
    const char *words;
} uses[] = {
    {&report_command, INPUT_PATH},
    {&report_command, INPUT_PATH " --all --top 0 --frames 0"},
    {&report_command, INPUT_PATH " --json --all"},
    {&report_command, INPUT_PATH " --at peak"},
    {&report_command, INPUT_PATH " --json --at peak"},
    {&report_command, INPUT_PATH " --since 0.05 --at 1 --group-by function --fail-if-grown 1K"},
    {&report_command, INPUT_PATH " --base " INPUT_PATH " --frame a --group-by library"},
    {&report_command, INPUT_PATH " --base " INPUT_PATH " --json"},
    {&export_command, INPUT_PATH " -o - --format html"},
    {&export_command, INPUT_PATH " -o - --format perfetto"},
    {&export_command, INPUT_PATH " -o - --format pprof"},
    {&export_command, INPUT_PATH " -o - --format folded"},
    {&export_command, INPUT_PATH " -o - --format csv"},
    {&top_command, INPUT_PATH " --once"},
    {&top_command, INPUT_PATH " --json"},
};

static bool is_file(const uint8_t *data, size_t size)
{
    return !size || *data == (uint8_t)*TRACE_MAGIC || *data == '\x1f';
}

static void write_trace(const uint8_t *records, size_t size)
{
    struct output_file file = {.fd = INPUT_FD, .path = "input"};

    write_input("", 0);
    struct trace_writer *writer = trace_writer_new(&file);
    REQUIRE(writer && !trace_write(writer, records, size));
    trace_writer_free(writer);
}

/* What top shows of each process, which no command prints without a terminal. */
static void turn_pages(void)
{
    struct story story = {0};
    uint8_t *records = NULL;
    struct model *model = model_load_with_records(INPUT_PATH, &records);

    for (size_t id = 1; model && id < arrlenu(model->processes) && id <= 4; id++) {
        story_begin(&story, records, id);
        story_advance(&story, UINT64_MAX);
        for (enum page page = 0; page < PAGE_COUNT && story_process(&story, &story.now); page++)
            free(page_text(page, &story, 80, id % 2));
    }
    story_clear(&story);
    model_free(model);
    arrfree(records);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bool tries_all = is_file(data, size);

    if (tries_all)
        write_input(data, size);
    else
        write_trace(data + 1, size - 1);
    for (size_t use = 0; use <= COUNT_OF(uses); use++) {
        if (!tries_all && use != *data % (COUNT_OF(uses) + 1))
            continue;
        if (use < COUNT_OF(uses))
            run_command(uses[use].command, uses[use].words);
        else
            turn_pages();
    }
    return 0;
}

static uint64_t awkward_number(uint64_t old, unsigned *seed)
{
    uint64_t numbers[] = {
        0,          1,         old + 1,   old - 1, rand_r(seed) % 16, 1ULL << rand_r(seed) % 64,
        UINT32_MAX, INT64_MAX, UINT64_MAX};

    return numbers[rand_r(seed) % COUNT_OF(numbers)];
}

/* Drops, repeats or alters some records, and leaves them all readable. */
static void mutate_records(uint8_t **out, const uint8_t *at, const uint8_t *end, unsigned seed)
{
    int rarity = 1 + rand_r(&seed) % (int)(1 + (end - at) / 8);
    int thinned_type = rand_r(&seed) % (4 * RECORD_TYPE_COUNT);

    for (struct record record; at < end && record_decode(&at, end, &record);) {
        int change = rand_r(&seed) % rarity ? -1 : rand_r(&seed) % (RECORD_FIELDS + 3);
        int copies = change == RECORD_FIELDS ? 2 : change != RECORD_FIELDS + 1;

        if (change >= 0 && change < RECORD_FIELDS)
            record.fields[change] = awkward_number(record.fields[change], &seed);
        if (change == RECORD_FIELDS + 2)
            record.text[0] = "";
        while ((int)record.type != thinned_type && copies--)
            record_append(out, record.type, record.fields, sizeof(record.fields),
                          *record.text[0] ? record.text[0] : NULL,
                          *record.text[1] ? record.text[1] : NULL);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    uint8_t *out = NULL;

    if (seed % 4 == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    arrput(out, size && seed % 3 && !is_file(data, size) ? *data : seed / 4 % (COUNT_OF(uses) + 1));
    if (is_file(data, size)) {
        write_input(data, size);
        model_free(model_load_with_records(INPUT_PATH, &out));
    } else {
        mutate_records(&out, data + 1, data + size, seed);
    }
    size = arrlenu(out) < max_size ? arrlenu(out) : max_size;
    memcpy(data, out, size);
    arrfree(out);
    return size;
}
