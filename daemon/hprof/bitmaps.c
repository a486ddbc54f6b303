#include "hprof/bitmaps.h"

#include <sys/param.h>
#include <zlib.h>

#include "base/progress.h"
#include "hprof/bitmap_images.h"
#include "hprof/classes.h"
#include "hprof/values.h"

#define BITMAP "android.graphics.Bitmap"
#define PIECE (DUMP_WINDOW / 4)

static uint32_t dimension(const struct dump *dump, uint32_t object, const char *field)
{
    uint64_t value = dump_number(dump, object, BITMAP, field);

    return value <= INT32_MAX ? (uint32_t)value : 0;
}

struct bitmap_reader {
    const struct dump *dump;
    struct hot_table buffer_uses;
    struct bitmap_images images;
    uint32_t *pinned; /* the bitmaps whose pixels another native object refers to, in order */
};

/* Native pixels are reference counted, and recycle() drops only the Bitmap's own reference. */
static uint32_t *find_pinned_bitmaps(const struct dump *dump, const struct graph *graph)
{
    static const struct {
        const char *class, *pointer_owner, *pointer;
    } users[] = {
        {"android.graphics.BitmapShader", "android.graphics.Shader", "mNativeInstance"},
        {"android.graphics.Canvas", "android.graphics.BaseCanvas", "mNativeCanvasWrapper"},
    };
    uint32_t *pinned = NULL;

    for (size_t i = 0; i < COUNT_OF(users); i++) {
        uint32_t *objects = dump_instances(dump, users[i].class);

        array_for_each (object, objects) {
            if (graph_reaches(graph, *object) &&
                dump_number(dump, *object, users[i].pointer_owner, users[i].pointer))
                arrput(pinned, dump_reference(dump, *object, users[i].class, "mBitmap"));
        }
        arrfree(objects);
    }
    array_sort(pinned, dump_compare_objects);
    return pinned;
}

static void read_native_pixels(struct bitmap_reader *reader, struct dump_bitmap *bitmap,
                               const struct native_size *native)
{
    uint64_t pointer = dump_number(reader->dump, bitmap->object, BITMAP, "mNativePtr");
    const struct bitmap_image *image = bitmap_images_get(&reader->images, pointer);

    if (image) {
        bool is_shared = (*table_entry(&reader->buffer_uses, image->buffer))++;

        bitmap->buffer = is_shared ? NO_OBJECT : image->buffer;
        bitmap->bytes = image->pixel_bytes;
    }
    if (native)
        bitmap->bytes = native->bytes;
    if (native || bitmap->bytes)
        bitmap->pixels = PIXELS_NATIVE;
}

static struct dump_bitmap read_bitmap(struct bitmap_reader *reader, uint32_t object,
                                      struct native_size *native)
{
    const struct dump *dump = reader->dump;
    uint32_t buffer = dump_reference(dump, object, BITMAP, "mBuffer");
    struct dump_bitmap bitmap = {object, PIXELS_UNKNOWN, dimension(dump, object, "mWidth"),
                                 dimension(dump, object, "mHeight"), .buffer = NO_OBJECT};

    if (buffer != NO_OBJECT && dump->objects[buffer].kind == OBJECT_PRIMITIVES) {
        struct item item = dump_item(dump, buffer);
        bool is_shared = (*table_entry(&reader->buffer_uses, buffer))++;

        bitmap.pixels = PIXELS_JAVA;
        bitmap.bytes = is_shared ? 0 : (uint64_t)item.length * type_size(item.type, 0);
        bitmap.buffer = bitmap.bytes && item.end > item.data ? buffer : NO_OBJECT;
    } else if (dump_number(dump, object, BITMAP, "mRecycled") &&
               !objects_search(reader->pinned, object)) {
        bitmap.pixels = PIXELS_RECYCLED;
        if (native)
            native->bytes = 0;
    } else {
        read_native_pixels(reader, &bitmap, native);
    }
    return bitmap;
}

/* Sets the checksum. Returns false if the buffer is all zeroes or all question marks, which is what
 * redacting a dump leaves of any pixels. */
static bool read_buffer(const struct dump *dump, struct dump_bitmap *bitmap)
{
    struct item item = dump_item(dump, bitmap->buffer);
    uint8_t first = *dump_file_at(dump->file, item.data, 1);
    bool is_blank = first == 0 || first == '?';
    uLong sum = 0;

    for (uint64_t at = item.data; at < item.end; at += PIECE) {
        unsigned size = (unsigned)MIN(PIECE, item.end - at);
        const uint8_t *bytes = dump_file_at(dump->file, at, size);

        sum = crc32(sum, bytes, size);
        is_blank = is_blank && *bytes == first && !memcmp(bytes, bytes + 1, size - 1);
    }
    bitmap->checksum = (uint32_t)sum;
    return !is_blank;
}

static bool have_same_pixels(const struct dump *dump, const struct dump_bitmap *a,
                             const struct dump_bitmap *b)
{
    struct item first = dump_item(dump, a->buffer), second = dump_item(dump, b->buffer);
    uint64_t length = first.end - first.data;
    uint8_t *piece = must_realloc(NULL, PIECE);
    bool is_same = length == second.end - second.data;

    for (uint64_t at = 0; is_same && at < length; at += PIECE) {
        size_t size = (size_t)MIN(PIECE, length - at);

        memcpy(piece, dump_file_at(dump->file, first.data + at, size), size);
        is_same = !memcmp(piece, dump_file_at(dump->file, second.data + at, size), size);
    }
    free(piece);
    return is_same;
}

static int compare_looks(const struct dump_bitmap *a, const struct dump_bitmap *b)
{
    return COMPARE(b->bytes, a->bytes)       ?: COMPARE(a->width, b->width)
           ?: COMPARE(a->height, b->height) ?: COMPARE(a->checksum, b->checksum);
}

static int larger_first(const void *a, const void *b)
{
    return compare_looks(a, b) ?: dump_compare_objects(a, b);
}

static uint64_t waste_of(const struct bitmap_copies *copies)
{
    return (copies->count - 1) * copies->bitmap.bytes;
}

static int more_waste_first(const void *a, const void *b)
{
    return COMPARE(waste_of(b), waste_of(a)) ?: dump_compare_objects(a, b);
}

static void find_copies(struct dump_bitmaps *bitmaps, const struct dump *dump)
{
    struct dump_bitmap *sorted = NULL;

    array_for_each (bitmap, bitmaps->all) {
        if (bitmap->buffer == NO_OBJECT)
            continue;
        progress_show("comparing bitmaps", (uint64_t)(bitmap - bitmaps->all),
                      arrlenu(bitmaps->all));
        if (read_buffer(dump, bitmap))
            arrput(sorted, *bitmap);
        else
            bitmaps->blank_count++;
    }
    bitmaps->compared_count = (uint32_t)arrlenu(sorted);
    array_sort(sorted, larger_first);
    for (size_t first = 0, end = 1; first < arrlenu(sorted); first = end++) {
        struct bitmap_copies copies = {sorted[first], 1};

        for (; end < arrlenu(sorted) && !compare_looks(&sorted[first], &sorted[end]); end++)
            copies.count += have_same_pixels(dump, &sorted[first], &sorted[end]);
        bitmaps->wasted_bytes += waste_of(&copies);
        if (copies.count > 1)
            arrput(bitmaps->copies, copies);
    }
    array_sort(bitmaps->copies, more_waste_first);
    arrfree(sorted);
}

void dump_bitmaps_find(struct dump_bitmaps *bitmaps, struct dump *dump, const struct graph *graph,
                       struct native_size *natives)
{
    bitmaps->holders.objects = dump_instances(dump, BITMAP);
    if (!dump_reserve(dump, 5ULL * sizeof(*bitmaps->all) * arrlenu(bitmaps->holders.objects)))
        return;
    struct bitmap_reader reader = {dump, .images = bitmap_images_find(dump),
                                   .pinned = find_pinned_bitmaps(dump, graph)};
    array_for_each (object, bitmaps->holders.objects) {
        struct dump_bitmap bitmap = read_bitmap(&reader, *object, objects_search(natives, *object));

        bitmaps->counts[bitmap.pixels]++;
        bitmaps->bytes[bitmap.pixels] += bitmap.bytes;
        arrput(bitmaps->all, bitmap);
    }
    hot_table_clear(&reader.buffer_uses);
    bitmap_images_clear(&reader.images);
    arrfree(reader.pinned);
    find_copies(bitmaps, dump);
    if (bitmaps->blank_count && !bitmaps->compared_count)
        dump_add_note(dump, "blank_bitmaps",
                      must_strdup("every bitmap is blank, as in a redacted dump, so duplicates "
                                  "are unknown"));
}

/* A bitmap need not retain its pixels: Android 5 also holds them by a JNI global reference. */
void dump_bitmaps_group(struct dump_bitmaps *bitmaps, struct paths *paths,
                        const struct retention *retention)
{
    holding_group(&bitmaps->holders, paths, retention);
    array_for_each (group, bitmaps->holders.groups) {
        group->weight = 0;
        for (uint32_t i = 0; i < group->count; i++) {
            const struct dump_bitmap *bitmap = objects_search(bitmaps->all, group->members[i]);

            group->weight += bitmap ? bitmap->bytes : 0;
        }
    }
    holding_sort(&bitmaps->holders);
    array_sort(bitmaps->all, larger_first);
}

void dump_bitmaps_clear(struct dump_bitmaps *bitmaps)
{
    arrfree(bitmaps->all);
    arrfree(bitmaps->copies);
    holding_clear(&bitmaps->holders);
}
