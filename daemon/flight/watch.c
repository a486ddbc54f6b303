#include "flight/watch.h"

#include <errno.h>
#include <malloc.h>

#include "base/log.h"
#include "capture/watched.h"

/* A map of a few thousand lines, read and freed again, then goes straight back to the system. */
#define OWN_MAPPING_FROM (256 * KIB)

struct watch_options watch_defaults(void)
{
    return (struct watch_options){
        .thresholds = DEFAULT_THRESHOLDS,
        .ring_size = WATCH_RING_SIZE,
        .max_stack_nodes = WATCH_STACK_NODES,
        .growth_time_ns = DEFAULT_GROWTH_TIME_NS,
    };
}

int watch_start(struct watch *watch, const struct watch_options *options)
{
    struct capture *capture = &watch->capture;

    *watch = (struct watch){.link = {.selection = options->selection,
                                     .max_stack_nodes = options->max_stack_nodes,
                                     .growth_time_ns = options->growth_time_ns,
                                     .auto_trace_ns = options->auto_trace_ns,
                                     .ring_size = options->ring_size}};
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_FROM);
    mailbox_init(&watch->link.to_keeper);
    capture_init(capture, &options->thresholds);
    capture->watch = &watch->link;
    capture->takes_samples = true;
    array_for_each (pid, options->selection.pids) {
        if (selection_check_pid(*pid))
            return -ESRCH;
    }
    if (options->ring_size && capture_load(capture, options->ring_size, true))
        log_warning("only what /proc shows is watched, with no stacks or refusals");
    watch->keeper =
        keeper_new(capture, &(struct keeper_options){options->alerts, options->auto_trace_ns != 0});
    watch->drain =
        drain_new(capture, NULL, &(struct drain_options){.ring_size = options->ring_size});
    if (!watch->drain)
        return -EIO;
    watch->watcher = watcher_new(capture);
    keeper_wait_until_ready(watch->keeper);
    return 0;
}

void watch_stop(struct watch *watch)
{
    watcher_free(watch->watcher);
    watch->watcher = NULL;
    drain_free(watch->drain);
    watch->drain = NULL;
    keeper_stop(watch->keeper);
}

void watch_destroy(struct watch *watch)
{
    watch_stop(watch);
    keeper_free(watch->keeper);
    mailbox_destroy(&watch->link.to_keeper, batch_free);
    capture_destroy(&watch->capture);
}
