#include "capture/sink.h"

#include <errno.h>
#include <sys/param.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/mailbox.h"
#include "base/thread.h"
#include "model/keyframe.h"
#include "symbols/namer.h"
#include "trace/format.h"
#include "trace/session.h"
#include "trace/writer.h"

/* A keyframe is written once the records since the last one are this many times its size. */
#define KEYFRAME_SPACING 8
#define LEAST_KEYFRAME_DISTANCE (256 * KIB)

/* A NULL in either mailbox ends its thread. */
struct sink {
    struct mailbox to_writer;
    struct mailbox to_namer;
    pthread_t writer_thread;
    pthread_t namer_thread;
    bool running;

    struct trace_writer *writer;
    _Atomic int error;
    uint64_t since_keyframe;
    uint64_t keyframe_distance;
    pthread_mutex_t model_lock;
    struct model *model;
};

static int write_keyframe_if_due(struct sink *sink)
{
    if (sink->since_keyframe < sink->keyframe_distance || sink->model->ended)
        return 0;
    uint8_t *keyframe = model_keyframe(sink->model);
    uint64_t size = arrlenu(keyframe);
    int error = 0;

    if (sink->since_keyframe >= size * KEYFRAME_SPACING && size <= CHUNK_MAX_SIZE) {
        error = trace_write_keyframe(sink->writer, keyframe, size);
        sink->since_keyframe = 0;
    }
    sink->keyframe_distance =
        MAX(LEAST_KEYFRAME_DISTANCE, MAX(size * KEYFRAME_SPACING, sink->since_keyframe * 5 / 4));
    arrfree(keyframe);
    return error;
}

static int write_records(struct sink *sink, const uint8_t *records)
{
    pthread_mutex_lock(&sink->model_lock);
    bool valid = model_apply(sink->model, records, arrlenu(records));
    pthread_mutex_unlock(&sink->model_lock);
    if (!valid)
        return log_error(-EPROTO, "a record could not be read back, which is a bug in memtraced");
    sink->since_keyframe += arrlenu(records);
    return trace_write(sink->writer, records, arrlenu(records)) ?: write_keyframe_if_due(sink);
}

static void *run_writer(void *argument)
{
    struct sink *sink = argument;

    for (bool running = true; running;) {
        void **batches = mailbox_wait(&sink->to_writer);

        array_for_each (batch, batches) {
            uint8_t *records = *batch;

            running = records != NULL;
            if (records && !sink->error)
                sink->error = write_records(sink, records);
            arrfree(records);
        }
        arrfree(batches);
    }
    return NULL;
}

static void *run_namer(void *argument)
{
    struct sink *sink = argument;
    struct namer *namer = namer_new(0);

    for (bool running = true; running;) {
        void **batches = mailbox_wait(&sink->to_namer);

        array_for_each (batch, batches) {
            struct frame *frames = *batch;
            uint8_t *records = NULL;

            running = frames != NULL;
            array_for_each (frame, frames)
                namer_describe(namer, &records, frame->published, frame->module, frame->address);
            if (records)
                mailbox_post(&sink->to_writer, records);
            arrfree(frames);
        }
        arrfree(batches);
    }
    namer_free(namer);
    return NULL;
}

struct sink *sink_new(struct output_file *file, uint64_t start_ns)
{
    struct trace_writer *writer = trace_writer_new(file);

    if (!writer)
        return NULL;
    struct sink *sink = NEW(struct sink);
    sink->writer = writer;
    sink->model = model_new();
    sink->keyframe_distance = LEAST_KEYFRAME_DISTANCE;
    pthread_mutex_init(&sink->model_lock, NULL);
    mailbox_init(&sink->to_writer);
    mailbox_init(&sink->to_namer);
    uint8_t *opening = NULL;
    session_append(&opening, start_ns);
    mailbox_post(&sink->to_writer, opening);
    sink->writer_thread = thread_start("writer", run_writer, sink);
    sink->namer_thread = thread_start("namer", run_namer, sink);
    sink->running = true;
    return sink;
}

int sink_finish(struct sink *sink)
{
    uint8_t *end = NULL;

    if (!sink->running)
        return sink->error;
    mailbox_post(&sink->to_namer, NULL);
    pthread_join(sink->namer_thread, NULL);
    record_append(&end, RECORD_END, NULL, 0, NULL, NULL);
    mailbox_post(&sink->to_writer, end);
    mailbox_post(&sink->to_writer, NULL);
    pthread_join(sink->writer_thread, NULL);
    sink->running = false;
    return sink->error;
}

void sink_free(struct sink *sink)
{
    if (!sink)
        return;
    sink_finish(sink);
    mailbox_destroy(&sink->to_writer, free);
    mailbox_destroy(&sink->to_namer, free);
    trace_writer_free(sink->writer);
    model_free(sink->model);
    free(sink);
}

void sink_write(struct sink *sink, uint8_t *records, struct frame *frames_to_name)
{
    /* In this order, a frame is in the trace before its names. */
    mailbox_post(&sink->to_writer, records);
    if (frames_to_name)
        mailbox_post(&sink->to_namer, frames_to_name);
}

bool sink_failed(const struct sink *sink)
{
    return sink->error;
}

const struct model *sink_lock_model(struct sink *sink)
{
    pthread_mutex_lock(&sink->model_lock);
    return sink->model;
}

void sink_unlock_model(struct sink *sink)
{
    pthread_mutex_unlock(&sink->model_lock);
}
