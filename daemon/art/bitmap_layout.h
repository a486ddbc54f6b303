/* Reads Skia's objects, whose layouts no symbol vouches for. Whatever is implausible is unknown. */
#pragma once

#include "art/call.h"

/* All zeroes is unknown. */
struct bitmap_shape {
    uint64_t width;
    uint64_t height;
    uint64_t bytes;
    uint64_t pixels; /* their address */
};

/* Each reads the object that the call peeked at. */
struct bitmap_shape shape_of_pixel_ref(const struct runtime_call *call); /* Android 8.1 on */
struct bitmap_shape shape_of_sk_bitmap(const struct runtime_call *call); /* Android 5.1 to 7 */
struct bitmap_shape shape_of_image_info(const struct runtime_call *call, uint64_t row_bytes);
