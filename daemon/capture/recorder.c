#include "capture/recorder.h"

#include <errno.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/units.h"

#include "capture/kernel.h"
#include "capture/sampler_files.h"

int recorder_start(struct recorder *recorder, const struct recorder_options *options)
{
    struct capture *capture = &recorder->capture;

    *recorder = (struct recorder){.file.fd = -1};
    capture_init(capture, &options->thresholds);

    int error = selection_resolve(&options->selection, &recorder->pids);
    if (error)
        return error;
    capture->takes_samples = options->sample_interval;
    if ((options->probes_heap || capture->takes_samples) && kernel_privilege_problem())
        return log_error(-EPERM, "%s", kernel_privilege_problem());
    if (capture->takes_samples && options->selection.command &&
        (error = sampler_preload(options->selection.command[0], options->sample_interval)))
        return error;
    error = output_file_open(&recorder->file, options->path)
                ?: capture_load(capture, options->ring_size, options->probes_heap);
    if (error)
        return error;

    struct drain_options drain = {options->ring_size, options->max_stack_nodes, boot_time_ns(),
                                  options->selection.command != NULL};
    recorder->sink = sink_new(&recorder->file, drain.start_ns);
    recorder->drain = recorder->sink ? drain_new(capture, recorder->sink, &drain) : NULL;
    if (!recorder->drain)
        return -EIO;
    recorder->supervisor = supervisor_new(capture, &options->selection, recorder->pids);
    return supervisor_started(recorder->supervisor) ? output_file_commit(&recorder->file) : -ECHILD;
}

int recorder_stop(struct recorder *recorder)
{
    if (recorder->supervisor)
        supervisor_stop(recorder->supervisor);
    drain_free(recorder->drain);
    recorder->drain = NULL;
    int error = recorder->sink ? sink_finish(recorder->sink) : 0;
    return output_file_close(&recorder->file) ?: error;
}

void recorder_destroy(struct recorder *recorder)
{
    recorder_stop(recorder);
    sink_free(recorder->sink);
    supervisor_free(recorder->supervisor);
    capture_destroy(&recorder->capture);
    arrfree(recorder->pids);
}
