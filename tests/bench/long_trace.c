/* Writes a made-up trace: usage: long_trace FILE SECONDS STACKS. Each tick changes 500 stacks,
 * which are 24 frames deep and differ in their inner twelve. One more stack leaks all the while. */
#include <stdio.h>

#include "base/containers.h"
#include "base/units.h"
#include "trace/record.h"
#include "trace/session.h"
#include "trace/writer.h"

#define FUNCTIONS 20000
#define DEPTH 24
#define CHANGES_PER_TICK 500
#define TICKS_PER_SECOND 10

static uint64_t random_below(uint64_t bound)
{
    static uint64_t state = 1;

    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (state >> 33) % bound;
}

static void write_names(uint8_t **records)
{
    record_append(records, RECORD_MODULE, NULL, 0, "/system/lib64/libmade_up.so", "00112233");
    record_append(records, RECORD_NAME, NULL, 0, "made_up.cc", NULL);
    for (uint64_t id = 1; id <= FUNCTIONS; id++) {
        char *name = id == FUNCTIONS ? must_strdup("leak")
                                     : must_format("made::up::Class%d::method%d(int, char const*)",
                                                   (int)id / 20, (int)id % 20);

        RECORD_APPEND(records, RECORD_FRAME, ((struct frame_record){1, id * 64}), NULL);
        record_append(records, RECORD_NAME, NULL, 0, name, NULL);
        RECORD_APPEND(records, RECORD_SYMBOL, ((struct symbol_record){id, id + 1, 1, id, 0}), NULL);
        free(name);
    }
}

static void write_stacks(uint8_t **records, uint64_t count)
{
    uint64_t path[DEPTH] = {0}, nodes = 0;

    for (uint64_t stack = 0; stack <= count; stack++) {
        uint64_t kept = !stack ? 0 : stack % 100 ? DEPTH / 2 : 1 + random_below(DEPTH / 2);

        for (uint64_t level = kept; level < DEPTH; level++) {
            bool is_leak = stack == count && level == DEPTH - 2;
            struct stack_record node = {is_leak ? FUNCTIONS : 1 + random_below(FUNCTIONS - 1),
                                        level ? nodes + 1 - path[level - 1] : 0};

            RECORD_APPEND(records, RECORD_STACK, node, NULL);
            path[level] = ++nodes;
        }
        RECORD_APPEND(records, RECORD_ACCOUNT,
                      ((struct account_record){1, KIND_NATIVE, nodes, 0, 0}), NULL);
    }
}

static void write_tick(uint8_t **records, uint64_t tick, uint64_t *live, uint64_t count)
{
    RECORD_APPEND(records, RECORD_TICK,
                  ((struct tick_record){tick * NS_PER_SECOND / TICKS_PER_SECOND, 0, 0}), NULL);
    for (int i = 0; i < CHANGES_PER_TICK; i++) {
        uint64_t stack = random_below(count), size = 16 << stack % 10, made = 1 + random_below(20);
        uint64_t freed = live[stack] + made - (1 + random_below(made));

        live[stack] += made - freed;
        RECORD_APPEND(
            records, RECORD_COUNTS,
            ((struct counts_record){stack + 1, made, made * size, freed, freed * size, 0}), NULL);
    }
    RECORD_APPEND(records, RECORD_COUNTS, ((struct counts_record){count + 1, 1, 1000, 0, 0, 0}),
                  NULL);
}

int main(int argc, char **argv)
{
    struct process_record process = {
        .id = 1, .pid = 1000, .bits = 64, .flags = PROCESS_FROM_START | PROCESS_HEAP_PROBED};
    struct output_file file;
    uint64_t seconds, stacks;
    uint8_t *records = NULL;

    if (argc != 4 || !parse_count(argv[2], &seconds) || !parse_count(argv[3], &stacks) || !stacks ||
        output_file_open(&file, argv[1]))
        return EXIT_FAILURE;
    struct trace_writer *writer = trace_writer_new(&file);
    uint64_t *live = must_calloc(stacks, sizeof(*live));
    int error = !writer;

    session_append(&records, boot_time_ns());
    RECORD_APPEND(&records, RECORD_PROCESS, process, "made_up");
    write_names(&records);
    write_stacks(&records, stacks);
    for (uint64_t tick = 1; tick <= seconds * TICKS_PER_SECOND && !error; tick++) {
        write_tick(&records, tick, live, stacks);
        if (tick == seconds * TICKS_PER_SECOND)
            record_append(&records, RECORD_END, NULL, 0, NULL, NULL);
        error = trace_write(writer, records, arrlenu(records));
        array_clear(records);
    }
    arrfree(records);
    free(live);
    trace_writer_free(writer);
    return error || output_file_commit(&file) || output_file_close(&file);
}
