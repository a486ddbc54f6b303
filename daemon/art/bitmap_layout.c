#include "art/bitmap_layout.h"

#define LONGEST_SIDE (1 << 17)
#define MOST_BYTES_PER_PIXEL 16
/* A GPU may round a row up to this many pixels. */
#define LARGEST_ROW_ALIGNMENT 256

static struct bitmap_shape checked(uint64_t width, uint64_t height, uint64_t row_bytes,
                                   uint64_t padding)
{
    if (!width || !height || width > LONGEST_SIDE || height > LONGEST_SIDE ||
        row_bytes > INT32_MAX || row_bytes * height > INT32_MAX)
        return (struct bitmap_shape){0};
    for (uint64_t depth = 1; depth <= MOST_BYTES_PER_PIXEL; depth *= 2) {
        if (row_bytes % depth == 0 && row_bytes / depth >= width &&
            row_bytes / depth <= width + padding)
            return (struct bitmap_shape){width, height, row_bytes * height, 0};
    }
    return (struct bitmap_shape){0};
}

static struct bitmap_shape sides_at(const struct runtime_call *call, size_t offset,
                                    uint64_t row_bytes, uint64_t padding)
{
    return checked(call_read(call, offset, 4), call_read(call, offset + 4, 4), row_bytes, padding);
}

/* Where two versions' layouts both fit, and disagree, neither is believed. */
static struct bitmap_shape the_only(struct bitmap_shape a, struct bitmap_shape b)
{
    if (a.bytes && b.bytes && (a.bytes != b.bytes || a.width != b.width))
        return (struct bitmap_shape){0};
    return a.bytes ? a : b;
}

/* A vtable, a count, the width and the height; then the pixels and rowBytes. */
struct bitmap_shape shape_of_pixel_ref(const struct runtime_call *call)
{
    size_t word = call->abi->word_size, pixels_at = word == 8 ? 24 : 16;
    uint64_t pixels = call_read(call, pixels_at, word) & call->abi->pointer_mask;
    struct bitmap_shape shape = sides_at(call, word + 4, call_read(call, pixels_at + word, word),
                                         pixels ? 3 : LARGEST_ROW_ALIGNMENT);

    if (pixels && (pixels < 4096 || pixels % 4))
        return (struct bitmap_shape){0};
    shape.pixels = pixels;
    return shape;
}

/* Four words and a point come first. After the sides, the SkImageInfo has two enumerations in
 * Android 5.1 and three later; then comes rowBytes. */
struct bitmap_shape shape_of_sk_bitmap(const struct runtime_call *call)
{
    size_t info = 4U * call->abi->word_size + 8;

    return the_only(sides_at(call, info, call_read(call, info + 16, 4), 3),
                    sides_at(call, info, call_read(call, info + 20, 4), 3));
}

/* The sides follow a pointer up to Android 10, and two enumerations more after it. */
struct bitmap_shape shape_of_image_info(const struct runtime_call *call, uint64_t row_bytes)
{
    size_t word = call->abi->word_size;

    return the_only(sides_at(call, word, row_bytes, 3), sides_at(call, word + 8, row_bytes, 3));
}
