/* The records that only the daemon writes. Part of record.h. */
#pragma once

#include <stdint.h>

/* Each of these three replaces the process's last one. */
struct vitals_record {
    uint64_t process, resident, anonymous, swapped, threads, descriptors_plus_1, max_descriptors;
};

/* What, apart from the address space, will run out first at its present rate. */
struct outlook_record {
    uint64_t process, subject, ms_left_plus_1;
};

/* When malloc was traced. `until` is 0 while it is, and a new `since` empties the native heap. */
struct tracing_record {
    uint64_t process, since, until;
};
