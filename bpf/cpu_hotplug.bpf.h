#pragma once

#include "shared.h"

/* Sends an event of the type EVENT_NONE. */
__hidden void wake_reader(void);
/* For an exec, or a thread's start or end, of which the daemon needs the perf record. */
__hidden void count_if_perf_record_is_lost(void);
