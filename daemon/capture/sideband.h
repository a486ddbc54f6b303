/* The kernel's perf records of code mappings, execs and threads. They come from the whole machine
 * and touch no process; the reader keeps those of its targets. */
#pragma once

#include <poll.h>

#include "capture/notice.h"
#include "cpu_hotplug.h"

#define SIDEBAND_SIZE (512 * KIB)
#define SMALL_SIDEBAND_SIZE (128 * KIB)

struct sideband;

/* `size` is that of each CPU's buffer, a power of two. Returns NULL after a message. */
struct sideband *sideband_new(size_t size, struct cpu_hotplug *cpus);
void sideband_free(struct sideband *sideband);

/* Both append to a growable array. A read also opens the event of each CPU that has come online,
 * so the descriptors hold only until the next. */
void sideband_add_pollfds(const struct sideband *sideband, struct pollfd **fds);
void sideband_read(struct sideband *sideband, struct notice ***notices);
