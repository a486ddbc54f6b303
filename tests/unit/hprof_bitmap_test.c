#include "hprof_support.h"

#define ID(index) (FIRST + 8 * (index))

enum {
    BITMAP = 0x800,
    CLEANER = 0x900,
    THUNK = 0xa00,
    DUMP_DATA = ID(50),
    REGISTRY = ID(60),
    PIXEL_BYTES = 4000,
};

static struct hprof_writer write_bitmap_classes(void)
{
    struct hprof_writer writer = write_basic_classes(3, 4);

    write_class(&writer,
                (struct written_class){BITMAP, OBJECT, 0, "android.graphics.Bitmap", 24,
                                       FIELDS(REF("mBuffer", 0), {"mNativePtr", TYPE_LONG, 0},
                                              {"mRecycled", TYPE_BOOLEAN, 0}),
                                       FIELDS(REF("dumpData", DUMP_DATA))});
    write_class(&writer, (struct written_class){CLEANER, REFERENCE, 0, "sun.misc.Cleaner", 24,
                                                FIELDS(REF("thunk", 0)), NULL});
    write_class(&writer, (struct written_class){
                             THUNK, OBJECT, 0, "libcore.util.NativeAllocationRegistry$CleanerThunk",
                             16, FIELDS(REF("this$0", 0)), NULL});
    write_object(&writer, REGISTRY, "libcore.util.NativeAllocationRegistry",
                 FIELDS({"size", TYPE_LONG, PIXEL_BYTES}));
    return writer;
}

/* Its native pointer is `index` plus 1. */
static void write_bitmap(struct hprof_writer *writer, uint64_t index, uint64_t buffer,
                         bool is_recycled)
{
    write_instance(
        writer, ID(index), BITMAP,
        FIELDS(REF("", buffer), {"", TYPE_LONG, index + 1}, {"", TYPE_BOOLEAN, is_recycled}));
    write_root(writer, JNI_GLOBAL, ID(index), 4, 0);
}

static void write_cleaner(struct hprof_writer *writer, uint64_t index)
{
    write_instance(writer, ID(100 + index), CLEANER,
                   FIELDS(REF("", ID(200 + index)), REF("", ID(index))));
    write_instance(writer, ID(200 + index), THUNK, FIELDS(REF("", REGISTRY)));
}

Test(hprof_bitmap, blank_pixels_are_never_duplicates)
{
    static const struct {
        const char *pixels[4], *duplicate_bytes, *blank_count;
    } cases[] = {
        {{"\0\0\0", "\0\0\0", "\0\0\0", "\0\0\0"}, "null", "4"},
        {{"???", "???", "???", "???"}, "null", "4"},
        {{"\0\0\0", "\0\0\0", "\0\0a", "\0\0a"}, "3", "2"},
        {{"aaa", "aaa", "aaa", "aab"}, "6", "0"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct hprof_writer writer = write_bitmap_classes();

        for (uint64_t index = 0; index < 4; index++) {
            write_bitmap(&writer, index, ID(10 + index), false);
            write_primitives(&writer, ID(10 + index), TYPE_BYTE, cases[i].pixels[index], 3);
        }
        json_t *json = render_json(analyse_written(&writer, ASK(NULL)));
        expect_json(json, "bitmaps.duplicate_bytes", cases[i].duplicate_bytes);
        expect_json(json, "bitmaps.blank_count", cases[i].blank_count);
        expect_json(json, "notes.0.kind", i < 2 ? "'blank_bitmaps'" : "nothing");
        json_decref(json);
    }
}

/* Bitmaps 0 and 3 have the same image. The entry for 2 is past `count`. */
static struct hprof_writer write_dump_data(uint32_t format, bool has_cleaners)
{
    static const char *const images[] = {"PNG-a", "PNG-b", "PNG-a", "PNG-a"};
    static const uint64_t pointers[] = {4, 2, 1, 3};
    struct hprof_writer writer = write_bitmap_classes();
    uint8_t *natives = NULL, *sizes = NULL;

    for (uint64_t index = 0; index < 4; index++) {
        write_bitmap(&writer, index, 0, false);
        if (has_cleaners)
            write_cleaner(&writer, index);
        write_primitives(&writer, ID(10 + index), TYPE_BYTE, images[index], 5);
        write_number(&natives, pointers[index], 8);
        write_number(&sizes, 900, 4);
    }
    write_object(&writer, DUMP_DATA, "android.graphics.Bitmap$DumpData",
                 FIELDS({"count", TYPE_INT, 3}, {"format", TYPE_INT, format},
                        REF("natives", ID(51)), REF("buffers", ID(52)), REF("sizes", ID(53))));
    write_primitives(&writer, ID(51), TYPE_LONG, natives, 4);
    write_array(&writer, ID(52), ARRAY, (uint64_t[]){ID(10), ID(11), ID(12), ID(13)}, 4);
    write_primitives(&writer, ID(53), TYPE_INT, sizes, 4);
    arrfree(natives);
    arrfree(sizes);
    return writer;
}

Test(hprof_bitmap, duplicates_are_found_by_the_images_of_dumpheap_b)
{
    struct hprof_writer writer = write_dump_data(1, true);
    json_t *json = render_json(analyse_written(&writer, ASK(NULL)));

    expect_json(json, "bitmaps.compared_count", "3");
    expect_json(json, "bitmaps.duplicate_bytes", "4000");
    expect_json(json, "bitmaps.duplicates.0.id", "'0x1000'");
    expect_json(json, "bitmaps.duplicates.0.count", "2");
    expect_json(json, "notes.0.message",
                "'15 B of the heap are images that am dumpheap -b made for this dump'");
    json_decref(json);
    writer = write_dump_data(0, false);
    struct analysis *analysis = analyse_written(&writer, ASK(NULL));
    cr_expect_not_null(strstr(analysis->dump->notes->message, "lossy"));
    json = render_json(analysis);
    expect_json(json, "bitmaps.duplicate_bytes", "900");
    expect_json(json, "bitmaps.unknown_count", "1");
    json_decref(json);
}

Test(hprof_bitmap, a_native_shader_keeps_the_pixels_of_a_recycled_bitmap)
{
    for (uint64_t native_instance = 0; native_instance <= 1; native_instance++) {
        struct hprof_writer writer = write_bitmap_classes();

        write_bitmap(&writer, 0, 0, true);
        write_cleaner(&writer, 0);
        write_class(&writer,
                    (struct written_class){OTHER, OBJECT, 0, "android.graphics.Shader", 16,
                                           FIELDS({"mNativeInstance", TYPE_LONG, 0}), NULL});
        write_class(&writer,
                    (struct written_class){ANOTHER, OTHER, 0, "android.graphics.BitmapShader", 24,
                                           FIELDS(REF("mBitmap", 0)), NULL});
        write_instance(&writer, ID(1), ANOTHER,
                       FIELDS(REF("", ID(0)), {"", TYPE_LONG, native_instance}));
        write_root(&writer, JNI_GLOBAL, ID(1), 4, 0);
        json_t *json = render_json(analyse_written(&writer, ASK("Bitmap")));
        expect_json(json, "retained.0.retained_native_bytes", native_instance ? "4000" : "0");
        expect_json(json, "bitmaps.recycled_count", native_instance ? "0" : "1");
        json_decref(json);
    }
}
