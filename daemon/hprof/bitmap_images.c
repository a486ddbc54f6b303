#include "hprof/bitmap_images.h"

#include <sys/param.h>

#include "hprof/index.h"
#include "hprof/values.h"

#define DUMP_DATA "android.graphics.Bitmap$DumpData"

/* The values of Bitmap.CompressFormat.nativeInt. */
static bool is_lossless(uint64_t format)
{
    constexpr uint64_t png = 1;
    constexpr uint64_t webp_lossless = 4;

    return format == png || format == webp_lossless;
}

/* The arrays have room for every bitmap, and `count` says how many could be compressed. */
struct bitmap_images bitmap_images_find(struct dump *dump)
{
    uint32_t data = dump_get_static_reference(dump, "android.graphics.Bitmap", "dumpData");
    uint32_t pointers = dump_reference(dump, data, DUMP_DATA, "natives");
    uint32_t buffers = dump_reference(dump, data, DUMP_DATA, "buffers");
    uint32_t sizes = dump_reference(dump, data, DUMP_DATA, "sizes");
    uint32_t size_count = dump_get_length(dump, sizes, TYPE_INT);
    uint64_t count = dump_number(dump, data, DUMP_DATA, "count"), total_bytes = 0;
    struct bitmap_images images = {0};

    count = MIN(count, dump_get_length(dump, pointers, TYPE_LONG));
    count = MIN(count, dump_get_length(dump, buffers, TYPE_OBJECT));
    for (uint32_t i = 0; i < count && dump_reserve(dump, 4 * sizeof(*images.by_pointer)); i++) {
        uint64_t pointer = dump_get_element(dump, pointers, i);
        struct bitmap_image image = {dump_find(dump, dump_get_element(dump, buffers, i)), 0};
        uint32_t length = dump_get_length(dump, image.buffer, TYPE_BYTE);

        if (i < size_count)
            image.pixel_bytes = (uint32_t)dump_get_element(dump, sizes, i);
        total_bytes += length;
        if (pointer && length)
            hmput(images.by_pointer, pointer, image);
    }
    if (total_bytes)
        dump_add_note(dump, "bitmap_images",
                      must_format("%s of the heap are images that am dumpheap -b made for this "
                                  "dump%s",
                                  format_size(total_bytes).text,
                                  is_lossless(dump_number(dump, data, DUMP_DATA, "format"))
                                      ? ""
                                      : "; their format is lossy, so duplicates may differ "
                                        "slightly (use -b png)"));
    return images;
}

const struct bitmap_image *bitmap_images_get(struct bitmap_images *images, uint64_t native_pointer)
{
    ptrdiff_t index = hmgeti(images->by_pointer, native_pointer);

    return index < 0 ? nullptr : &images->by_pointer[index].value;
}

void bitmap_images_clear(struct bitmap_images *images)
{
    hmfree(images->by_pointer);
}
