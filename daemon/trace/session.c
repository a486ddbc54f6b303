#include "trace/session.h"

#include <sys/utsname.h>

#include "base/units.h"
#include "trace/record.h"

void session_append(uint8_t **records, uint64_t start_ns)
{
    uint64_t age = boot_time_ns() - start_ns, awake = awake_time_ns();
    struct session_record session = {start_ns, wall_time_ns() - age, awake > age ? awake - age : 0};
    struct utsname system;

    uname(&system);
    record_append(records, RECORD_SESSION, &session, sizeof(session), system.release,
                  system.machine);
}
