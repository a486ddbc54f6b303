#include "fuzz.h"

#include "symbols/zip.h"

#define LOOKS 8

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct zip_entry entry;

    write_input(data, size);
    for (size_t offset = 0; offset < size; offset += 1 + size / LOOKS) {
        if (zip_find_stored(INPUT_FD, size, offset, &entry))
            REQUIRE(entry.start <= offset && offset < entry.start + entry.size &&
                    entry.start + entry.size <= size);
        free(entry.name);
    }
    return 0;
}
