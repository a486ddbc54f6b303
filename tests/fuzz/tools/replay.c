/* Gives each file to a fuzzer once, so that no libFuzzer is needed to check what it has found. */
#include "../fuzz.h"

#include "proc/proc.h"

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        size_t size;
        char *bytes = read_whole_file(argv[i], &size);

        fprintf(stderr, "replaying %s\n", argv[i]);
        REQUIRE(bytes);
        /* With nothing to spare, so that ASan sees a read past the end. */
        bytes = must_realloc(bytes, size);
        LLVMFuzzerTestOneInput((uint8_t *)bytes, size);
        free(bytes);
    }
    return 0;
}
