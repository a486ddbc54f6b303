/* The compressed images that `am dumpheap -b` leaves in Bitmap.dumpData, from Android 15. */
#pragma once

#include "hprof/dump.h"

struct bitmap_image {
    uint32_t buffer;
    uint32_t pixel_bytes; /* 0 where this Android does not record it */
};

struct bitmap_images {
    struct {
        uint64_t key; /* a bitmap's mNativePtr */
        struct bitmap_image value;
    } *by_pointer;
};

/* It needs the index, and adds a note if there are images. */
struct bitmap_images bitmap_images_find(struct dump *dump);
/* NULL if that bitmap has none. */
const struct bitmap_image *bitmap_images_get(struct bitmap_images *images, uint64_t native_pointer);
void bitmap_images_clear(struct bitmap_images *images);
