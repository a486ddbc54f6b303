/* Has a running process dump its heap: an app through `am dumpheap`, a JVM through `jcmd`. */
#pragma once

#include <sys/types.h>

#include "hprof/dump_file.h"

/* Waits until the dump is whole, and leaves no file behind, even if it is interrupted. It gives up
 * when nothing has been written for `patience_ns`. Returns NULL after a message. */
struct dump_file *live_dump_take(pid_t pid, uint64_t patience_ns, bool includes_bitmaps);
