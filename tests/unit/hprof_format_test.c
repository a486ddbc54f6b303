/* What writers other than a plain ART or HotSpot put in a file. */
#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <zlib.h>

#include "hprof_support.h"

static struct hprof_writer write_nodes(int version, unsigned node_count)
{
    struct hprof_writer writer = write_basic_classes(version, 4);

    for (unsigned i = 0; i < node_count; i++)
        write_node(&writer, FIRST + 8 * i, 0, 0);
    return writer;
}

/* Takes `bytes` over. */
static json_t *render_bytes(uint8_t *bytes, const char *class)
{
    struct analysis *analysis = analyse_bytes(bytes, arrlenu(bytes), ASK(class));

    arrfree(bytes);
    cr_assert_not_null(analysis);
    return render_json(analysis);
}

static void expect_text_at(json_t *json, const char *where, const char *format, size_t offset)
{
    char *expected = must_format("'%s at offset %zu'", format, offset);

    expect_json(json, where, expected);
    free(expected);
}

Test(hprof_format, records_of_any_unknown_tag_are_skipped_by_their_length)
{
    for (unsigned tag = 0x0f; tag <= 0xff; tag++) {
        if (tag == 0x1c || tag == 0x2c)
            continue;
        struct hprof_writer writer = write_nodes(3, 3);
        size_t offset = arrlenu(writer.head);

        write_number(&writer.head, tag, 1);
        write_number(&writer.head, 8, 8);
        write_number(&writer.head, 0x2c2c2c2c2c2c2c2c, 8);
        json_t *json = render_bytes(hprof_writer_finish(&writer), NULL);
        expect_json(json, "complete", "true");
        expect_json(json, "objects", "3");
        /* Android 17's clock record is known to hold no objects. */
        if (tag == 0xa0)
            expect_json(json, "notes", "[]");
        else
            expect_text_at(json, "notes.0.message", "skipped 1 record of unknown type, the first",
                           offset);
        json_decref(json);
    }
}

Test(hprof_format, a_damaged_record_is_named_with_its_offset)
{
    static const struct {
        uint8_t tag;
        uint32_t length;
        const char *cause;
    } cases[] = {
        {0x00, 0, "a record has the invalid tag 0x00"},
        {0x77, 1000, "a record with the unknown tag 0x77 runs past the end of the file"},
        {0x01, 2, "a record with tag 0x01 has the invalid length 2"},
        {0x02, 4, "a record with tag 0x02 has the invalid length 4"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct hprof_writer writer = write_nodes(3, 3);

        write_segment(&writer);
        size_t offset = arrlenu(writer.head);
        write_number(&writer.head, cases[i].tag, 1);
        write_number(&writer.head, cases[i].length, 8);
        json_t *json = render_bytes(hprof_writer_finish(&writer), NULL);
        expect_text_at(json, "problem", cases[i].cause, offset);
        expect_json(json, "objects", "3");
        json_decref(json);
    }
}

enum appending {
    WITH_HEADER,
    AS_SEGMENTS,
    AS_ONE_RECORD,
};

static void append_dump(uint8_t **file, enum appending appending, unsigned node_count)
{
    struct hprof_writer writer = write_nodes(2, node_count);
    size_t heap_offset = arrlenu(writer.head);
    uint8_t *bytes = hprof_writer_finish(&writer);
    size_t start = *file && appending != WITH_HEADER ? heap_offset : 0, end = arrlenu(bytes);

    if (appending == AS_ONE_RECORD) {
        bytes[heap_offset] = 0x0c;
        end -= 9;
    }
    array_append(*file, bytes + start, end - start);
    arrfree(bytes);
}

Test(hprof_format, the_last_complete_dump_of_several_is_read)
{
    for (enum appending appending = WITH_HEADER; appending <= AS_ONE_RECORD; appending++) {
        uint8_t *file = NULL, *cut_file = NULL;

        append_dump(&file, appending, 10);
        append_dump(&file, appending, 20);
        size_t third_offset = arrlenu(file);
        append_dump(&file, appending, 7);
        for (size_t i = 0; i + 20 < arrlenu(file); i++)
            arrput(cut_file, file[i]);
        char *trailing =
            must_format("'the %zu bytes from offset %zu are no complete dump, and were "
                        "not read'",
                        arrlenu(cut_file) - third_offset, third_offset);

        json_t *json = render_bytes(file, NULL);
        expect_json(json, "objects", "7");
        expect_json(json, "complete", "true");
        expect_json(json, "notes.0.kind", "'several_dumps'");
        expect_json(json, "notes.1", "nothing");
        json_decref(json);
        json = render_bytes(cut_file, NULL);
        expect_json(json, "objects", "20");
        expect_json(json, "notes.1.message", trailing);
        json_decref(json);
        free(trailing);
    }
}

/* A list of nodes, each with an array of random type and length, in several segments. */
static uint8_t *write_arrays(uint64_t seed, bool omits_array_data)
{
    struct hprof_writer writer = write_basic_classes(3, 4);
    uint8_t contents[8 * 40];

    writer.omits_array_data = omits_array_data;
    write_root(&writer, UNKNOWN_ROOT, FIRST, 0, 0);
    for (uint64_t id = FIRST; id < FIRST + 16 * 30; id += 16) {
        for (size_t i = 0; i < sizeof(contents); i++)
            contents[i] = (uint8_t)random_next(&seed);
        write_node(&writer, id, id + 8, id + 16);
        enum value_type type = TYPE_BOOLEAN + (unsigned)random_below(&seed, 8);
        write_primitives(&writer, id + 8, type, contents, (uint32_t)random_below(&seed, 40));
        if (!random_below(&seed, 4))
            write_segment(&writer);
    }
    return hprof_writer_finish(&writer);
}

Test(hprof_format, a_dump_that_koom_stripped_gives_the_answers_of_the_full_one)
{
    for (uint64_t seed = 1; seed <= 120; seed++) {
        json_t *full = render_bytes(write_arrays(seed, false), "*");
        json_t *stripped = render_bytes(write_arrays(seed, true), "*");

        expect_json(full, "reachable_objects", "60");
        expect_json(stripped, "notes.0.kind", "'stripped_arrays'");
        json_array_clear(json_object_get(stripped, "notes"));
        cr_assert(json_equal(full, stripped), "seed %lu", seed);
        json_decref(full);
        json_decref(stripped);
    }
}

Test(hprof_format, a_cut_stripped_dump_is_partial_and_keeps_its_objects)
{
    uint8_t *bytes = write_arrays(1, true);

    arrsetlen(bytes, arrlenu(bytes) - 9);
    size_t size = arrlenu(bytes);
    json_t *json = render_bytes(bytes, NULL);
    expect_text_at(json, "problem", "the file is cut short", size);
    expect_json(json, "objects", "60");
    json_decref(json);
}

Test(hprof_format, removed_heaps_are_noted_and_no_leak_is_ruled_out)
{
    struct hprof_writer writer = write_basic_classes(3, 4);

    for (uint64_t i = 1; i <= 200; i++)
        write_root(&writer, 0x8d, 0x70000000 + 8 * i, 0, 0);
    write_object(&writer, FIRST, "android.app.Activity", FIELDS({"mDestroyed", TYPE_BOOLEAN, 1}));
    struct analysis *analysis = analyse_written(&writer, ASK(NULL));
    char *text = render_text(analysis);
    cr_expect_null(strstr(text, "No destroyed"), "%s", text);
    free(text);
    json_t *json = render_json(analysis);
    expect_json(json, "notes.0.kind", "'missing_objects'");
    expect_json(json, "doubt", "'objects that were removed from the dump may hold 1 more leak'");
    json_decref(json);
}

Test(hprof_format, a_converted_dump_claims_nothing_of_its_heaps)
{
    struct hprof_writer writer = write_nodes(2, 1);

    write_holder(&writer, OTHER, "dalvik.system.VMRuntime", NO_FIELDS);
    json_t *json = render_json(analyse_written(&writer, ASK(NULL)));
    expect_json(json, "heaps", "null");
    expect_json(json, "classes", "6");
    json_decref(json);
}

/* A class T with a static `s` and a field `f`. s is a T, whose f is an array that holds a byte[100]
 * and an int[2]. The T is also a local variable. The layout is that of Tailor.cpp. */
static const char tailored[] = "JAVA PROFILE 6.0.1"
                               "\1\0\5\0\0\0\1T\1\0\5\0\0\0\2s\1\0\5\0\0\0\3f\1\0\7\0\0\0\4T[]"
                               "\2\0\0\1\0\0\0\0\1\2\0\0\2\0\0\0\0\4"
                               "\x1c\5\0\0\1\0\3\0\0\x10\0\1\0\0\1\0\0\0\0\0"
                               "\x20\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x0c\0\0"
                               "\0\1\0\0\0\2\2\0\0\x10\0\0\1\0\0\0\3\2"
                               "\x1c\xfe\0\0\0Z\0\0\0\1"
                               "\x21\0\0\x10\0\0\0\1\0\0\0\0\4\0\0\x20\0"
                               "\x22\0\0\x20\0\0\0\0\2\0\0\2\0\0\0\x30\0\0\0\x40\0"
                               "\x23\0\0\x30\0\0\0\0\x64\x08"
                               "\x23\0\0\x40\0\0\0\0\2\x0a\0\0\0\1\0\0\0\2"
                               "\x2c";

Test(hprof_format, tailors_format_is_read_plain_or_compressed)
{
    uint8_t compressed[2 * sizeof(tailored)];
    uLongf compressed_size = sizeof(compressed);

    cr_assert_eq(compress2(compressed, &compressed_size, (const Bytef *)tailored,
                           sizeof(tailored) - 1, Z_BEST_SPEED),
                 Z_OK);
    json_t *results[] = {
        render_json(analyse_bytes((const uint8_t *)tailored, sizeof(tailored) - 1, ASK("T"))),
        render_json(analyse_bytes(compressed, compressed_size, ASK("T"))),
    };
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        expect_json(results[i], "complete", "true");
        expect_json(results[i], "heaps.zygote.objects", "4");
        /* 16 for the T, 24 for its array, 112 for the bytes and 24 for the ints. */
        expect_json(results[i], "retained.0.retained_bytes", "176");
        expect_json(results[i], "roots.java_frame", "1");
        expect_json(results[i], "notes.0.kind", "'stripped_arrays'");
        json_decref(results[i]);
    }
}

Test(hprof_format, a_damaged_file_of_tailors_names_its_own_offset, .init = cr_redirect_stderr)
{
    uint8_t *damaged = NULL;
    unsigned partial_count = 0;

    for (size_t size = 0; size < sizeof(tailored) - 1; size++) {
        struct analysis *analysis = analyse_bytes((const uint8_t *)tailored, size, ASK("*"));

        if (!analysis)
            continue;
        json_t *json = render_json(analysis);
        expect_text_at(json, "problem", "the file is cut short", size);
        json_decref(json);
        partial_count++;
    }
    cr_expect_gt(partial_count, 70);
    array_append(damaged, tailored, sizeof(tailored) - 1);
    arrlast(damaged) = 0x77;
    json_t *json = render_bytes(damaged, NULL);
    expect_text_at(json, "problem", "a Tailor record has the unknown tag 0x77",
                   sizeof(tailored) - 2);
    json_decref(json);
}

Test(hprof_format, a_redacted_name_or_a_shared_serial_number_names_no_thread)
{
    static const struct {
        const char *name;
        uint32_t other_serial;
        const char *expected;
    } cases[] = {{"io", 2, "'io'"}, {"??", 2, "null"}, {"\0\0", 2, "null"}, {"io", 1, "null"}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct hprof_writer writer = write_nodes(3, 1);

        write_object(&writer, FIRST + 8, "java.lang.Thread", FIELDS(REF("name", FIRST + 24)));
        write_instance(&writer, FIRST + 16, FIRST + 8 + CLASS_ID_DISTANCE, FIELDS(REF("", 0)));
        write_primitives(&writer, FIRST + 24, TYPE_BYTE, cases[i].name, 2);
        write_root(&writer, THREAD_OBJECT, FIRST + 8, 8, 1);
        write_root(&writer, THREAD_OBJECT, FIRST + 16, 8, cases[i].other_serial);
        write_root(&writer, JAVA_FRAME, FIRST, 8, 1);
        json_t *json = render_json(analyse_written(&writer, ASK("Node")));
        expect_json(json, "retained.0.thread", cases[i].expected);
        json_decref(json);
    }
}

Test(hprof_format, what_a_class_value_holds_is_noted)
{
    struct hprof_writer writer = write_nodes(2, 2);

    write_object(&writer, FIRST + 64, "java.lang.ClassValue$ClassValueMap",
                 FIELDS(REF("table", FIRST)));
    json_t *json = render_json(analyse_written(&writer, ASK("Node")));
    expect_json(json, "notes.0.kind", "'class_fields'");
    json_t *note = json_array_get(json_object_get(json, "notes"), 0);
    cr_expect_not_null(strstr(json_string_value(json_object_get(note, "message")),
                              "40 B in 2 objects (1 of the class asked for)"));
    json_decref(json);
}
