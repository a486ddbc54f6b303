#include "model/load.h"

#include <sys/resource.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/progress.h"
#include "trace/reader.h"

#define READING "reading the trace"

/* A record of three bytes can make a process of a thousand, so small files can ask for much. */
#define FREE_MEMORY (128 * MIB)
#define MOST_MEMORY_PER_BYTE 1000
#define RECORDS_BETWEEN_CHECKS 8192

struct loading {
    const char *path;
    /* What is gathered beside the model. Either may be NULL. */
    struct history *history;
    uint8_t **records;

    struct trace_reader *reader;
    struct model *model;
    uint64_t record_count;
    uint64_t earlier_peak;
};

static uint64_t peak_memory(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return (uint64_t)usage.ru_maxrss * KIB;
}

static bool is_within_memory(const struct loading *loading)
{
    return peak_memory() - loading->earlier_peak <=
               FREE_MEMORY + MOST_MEMORY_PER_BYTE * trace_reader_file_offset(loading->reader) ||
           log_error(0, "%s needs more memory than the limit of %s plus %d times its size",
                     loading->path, format_size(FREE_MEMORY).text, MOST_MEMORY_PER_BYTE);
}

static enum chunk_status take_in(struct loading *loading, const uint8_t *records, size_t size)
{
    struct record record;

    for (const uint8_t *at = records; size && at < records + size;) {
        if (!record_decode(&at, records + size, &record))
            return CHUNK_DAMAGED;
        if (loading->history)
            history_observe(loading->history, loading->model, &record);
        if (!model_apply_record(loading->model, &record))
            return CHUNK_DAMAGED;
        if (++loading->record_count % RECORDS_BETWEEN_CHECKS == 0 && !is_within_memory(loading))
            return CHUNK_REFUSED;
    }
    if (!loading->records)
        return CHUNK_READ;
    if (arrlenu(*loading->records) + size > LOADED_MAX_SIZE)
        return log_error(CHUNK_REFUSED,
                         "%s holds over %s of records, too much to play back; report reads it",
                         loading->path, format_size(LOADED_MAX_SIZE).text);
    array_append(*loading->records, records, size);
    return CHUNK_READ;
}

static struct model *load(struct loading loading, uint64_t time_limit)
{
    progress_show(READING, 0, 0);
    struct trace_reader *reader = loading.reader = trace_reader_new(loading.path);

    if (!reader)
        return NULL;
    struct model *model = loading.model = model_new();
    enum chunk_status status = CHUNK_READ;

    model->time_limit = time_limit;
    loading.earlier_peak = peak_memory();
    while (status == CHUNK_READ && !model->ended) {
        const uint8_t *records;
        size_t size;

        status = trace_read(reader, &records, &size);
        if (status == CHUNK_READ)
            status = take_in(&loading, records, size);
        progress_show(READING, trace_reader_file_offset(reader), trace_reader_file_size(reader));
    }
    progress_hide();
    uint64_t offset = trace_reader_offset(reader);
    trace_reader_free(reader);
    if (status == CHUNK_REFUSED) {
        model_free(model);
        return NULL;
    }
    if (loading.history)
        history_observe(loading.history, model, NULL);
    if (status != CHUNK_READ) {
        model->ended = false;
        log_warning("%s is %s at byte %s, so the report is incomplete: it covers the first %s",
                    loading.path, status == CHUNK_DAMAGED ? "damaged" : "cut short",
                    format_count(offset).text, format_duration(model->tick.time).text);
    }
    return model;
}

struct model *model_load(const char *path, uint64_t time_limit, struct history *history)
{
    return load((struct loading){path, .history = history}, time_limit);
}

struct model *model_load_with_records(const char *path, uint8_t **records)
{
    return load((struct loading){path, .records = records}, UINT64_MAX);
}
