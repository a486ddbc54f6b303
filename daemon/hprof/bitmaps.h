/* The instances of android.graphics.Bitmap, reachable or not. */
#pragma once

#include "hprof/holding.h"

enum pixels {
    PIXELS_JAVA,
    PIXELS_NATIVE,
    PIXELS_RECYCLED,
    PIXELS_UNKNOWN,
    PIXELS_COUNT,
};

struct dump_bitmap {
    uint32_t object;
    enum pixels pixels;
    uint32_t width, height; /* 0 if they are not known */
    uint64_t bytes;         /* 0 if an earlier bitmap has the same array */
    /* Its own array of pixels, or its compressed image. NO_OBJECT if the dump has neither. */
    uint32_t buffer;
    uint32_t checksum;
};

/* Bitmaps of one width and height, whose pixels are the same. */
struct bitmap_copies {
    struct dump_bitmap bitmap;
    uint32_t count;
};

struct dump_bitmaps {
    struct dump_bitmap *all; /* the largest first, once grouped */
    uint32_t counts[PIXELS_COUNT];
    uint64_t bytes[PIXELS_COUNT];
    struct bitmap_copies *copies; /* the most wasteful first */
    uint64_t wasted_bytes;
    /* Of those with a buffer: the ones that were compared, and the ones that are all filler. */
    uint32_t compared_count, blank_count;
    struct holding holders; /* weighed by their pixels */
};

/* It needs the index. The registered size of pixels that recycle() has freed is set to 0, since
 * nothing else does. */
void dump_bitmaps_find(struct dump_bitmaps *bitmaps, struct dump *dump, const struct graph *graph,
                       struct native_size *natives);
void dump_bitmaps_group(struct dump_bitmaps *bitmaps, struct paths *paths,
                        const struct retention *retention);
void dump_bitmaps_clear(struct dump_bitmaps *bitmaps);
