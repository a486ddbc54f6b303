/* Saved maps, smaps or showmap output, a text or protobuf tombstone, a log, or a bugreport. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    write_input(data, size);
    run_command(&va_command, INPUT_PATH " --top 0");
    run_command(&va_command, INPUT_PATH " --json --all");
    return 0;
}
