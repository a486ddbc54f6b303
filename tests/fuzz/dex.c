#include "fuzz.h"

#include "symbols/dex.h"

#define LOOKS 256

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dex *dex = dex_new(data, size);
    struct dex_place place;

    if (size >= DEX_HEADER_SIZE)
        dex_size(data);
    for (size_t offset = 0; offset < size; offset += 1 + size / LOOKS) {
        REQUIRE(dex_find(dex, offset, &place) == (place.method != NULL));
        free(place.method);
        free(place.file);
    }
    dex_free(dex);
    return 0;
}
