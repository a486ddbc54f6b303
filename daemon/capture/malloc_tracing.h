/* Turns the tracing of malloc on and off in a watch. Only the watcher's thread calls this. */
#pragma once

#include "capture/targets.h"

/* Carries out a NOTICE_TRACE, and answers it. */
void malloc_tracing_serve(struct targets *targets, const struct notice *request);
/* Ends an automatic trace whose time is up. */
void malloc_tracing_expire(struct targets *targets, pid_t pid, uint64_t now_ns);
/* Tracing malloc needs a ring as large as a recording's, and only for as long as it lasts. */
void malloc_tracing_size_ring(struct targets *targets, bool is_large);
