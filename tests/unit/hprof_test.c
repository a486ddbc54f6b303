#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <unistd.h>

#include "hprof_support.h"

#define MOST_NODES 60
#define CLASSES 5
#define FAR 1000

struct toy {
    int count;
    int roots[3];
    int targets[MOST_NODES][3]; /* -1 for none */
    uint64_t sizes[MOST_NODES];
};

/* Ids are in no order, and in clusters far apart. */
static uint64_t toy_id(int node, unsigned id_size)
{
    return node < 0 ? 0
                    : FIRST + 8ULL * (node * 37 % 61) + ((uint64_t)(node % 3) << (8 * id_size - 2));
}

/* Nodes, arrays, and references whose own `referent` is strong and inherited one is not. */
static struct toy write_toy(struct hprof_writer *writer, uint64_t *seed)
{
    struct toy toy = {.count = 2 + (int)random_below(seed, MOST_NODES - 1)};
    uint64_t reach = random_below(seed, 2) ? 7 : MOST_NODES, nulls = 2 + random_below(seed, 6);

    for (int i = 0; i < toy.count; i++) {
        uint64_t ids[3], id = toy_id(i, writer->id_size), kind = random_below(seed, 5);

        for (int slot = 0; slot < 3; slot++) {
            int target = (i + toy.count - 2 + (int)random_below(seed, reach)) % toy.count;

            target = random_below(seed, nulls) ? target : -1;
            ids[slot] = toy_id(target, writer->id_size);
            toy.targets[i][slot] = slot < (kind == 0 ? 1 : kind == 1 ? 3 : 2) ? target : -1;
        }
        toy.sizes[i] = kind == 1 && writer->id_size == 8 ? 32 : 24;
        if (kind == 0)
            write_instance(writer, id, WEAK, FIELDS(REF("", ids[0]), REF("", ids[1])));
        else if (kind == 1)
            write_array(writer, id, ARRAY, ids, 3);
        else
            write_node(writer, id, ids[0], ids[1]);
    }
    for (int i = 0; i < 3; i++) {
        toy.roots[i] =
            i && random_below(seed, 2) ? toy.roots[0] : (int)random_below(seed, toy.count);
        write_root(writer, UNKNOWN_ROOT, toy_id(toy.roots[i], writer->id_size), 0, 0);
    }
    return toy;
}

static void find_distances(const struct toy *toy, int without, int distances[MOST_NODES])
{
    for (int i = 0; i < MOST_NODES; i++)
        distances[i] =
            i != without && (i == toy->roots[0] || i == toy->roots[1] || i == toy->roots[2]) ? 0
                                                                                             : FAR;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (unsigned i = 0; i < 3U * toy->count; i++) {
            int target = toy->targets[i / 3][i % 3];

            if (target >= 0 && target != without && distances[i / 3] + 1 < distances[target]) {
                distances[target] = distances[i / 3] + 1;
                has_changed = true;
            }
        }
    }
}

/* What an object retains is what is lost without it. */
static void check_toy(const struct toy *toy, struct analysis *analysis, uint64_t seed)
{
    int distances[MOST_NODES], without[MOST_NODES];
    bool is_retained_by_node[MOST_NODES] = {0};
    uint64_t by_nodes = 0;

    find_distances(toy, -1, distances);
    for (int i = 0; i < toy->count; i++) {
        uint32_t object = CLASSES + i;
        bool is_node = !strcmp(dump_class_name(analysis->dump, object), "a.Node");
        uint64_t bytes = 0;

        cr_assert_eq(graph_reaches(&analysis->graph, object), distances[i] < FAR, "seed %lu", seed);
        if (distances[i] == FAR)
            continue;
        find_distances(toy, i, without);
        for (int other = 0; other < toy->count; other++) {
            bool is_lost = distances[other] < FAR && without[other] == FAR;

            bytes += is_lost ? toy->sizes[other] : 0;
            by_nodes += is_lost && is_node && !is_retained_by_node[other] ? toy->sizes[other] : 0;
            is_retained_by_node[other] |= is_lost && is_node;
        }
        struct path path = paths_get(&analysis->paths, ROUTE_SHORTEST, object, SIZE_MAX);
        cr_assert_eq(arrlen(path.steps), distances[i], "seed %lu, node %d", seed, i);
        cr_assert_eq(analysis->retention.bytes[object], bytes, "seed %lu, node %d", seed, i);
        arrfree(path.steps);
    }
    cr_assert_eq(analysis->asked.retained.bytes, by_nodes, "seed %lu", seed);
}

Test(hprof, paths_and_retained_sizes_agree_with_brute_force)
{
    for (uint64_t seed = 1; seed <= 600; seed++) {
        struct hprof_writer writer =
            seed % 2 ? write_basic_classes(3, 4) : write_basic_classes(2, 8);
        uint64_t state = seed;
        struct toy toy = write_toy(&writer, &state);
        struct analysis *analysis = analyse_written(&writer, ASK("Node"));

        check_toy(&toy, analysis, seed);
        analysis_free(analysis);
    }
}

Test(hprof, a_chain_of_a_million_needs_no_stack, .init = cr_redirect_stderr)
{
    const uint32_t length = 1000000;
    struct hprof_writer writer = write_basic_classes(3, 4);

    for (uint64_t i = 0; i < length; i++)
        write_node(&writer, FIRST + 8 * i, FIRST + 8 * (i + 1), i ? FIRST + 8 * (i - 1) : 0);
    write_primitives(&writer, FIRST + 8 * length, TYPE_INT, NULL, 1);
    write_root(&writer, UNKNOWN_ROOT, FIRST, 0, 0);
    struct analysis *analysis = analyse_written(&writer, ASK("int[]"));
    uint32_t last = analysis->asked.objects[0];
    struct path whole = paths_get(&analysis->paths, ROUTE_SHORTEST, last, SIZE_MAX);
    struct path part = paths_get(&analysis->paths, ROUTE_SHORTEST, last, 32);

    cr_assert_eq(arrlenu(whole.steps), length);
    cr_assert(part.omitted == length - 32 && !part.steps[FIRST_STEPS].class);
    cr_assert_eq(arrlenu(analysis->largest.objects), 1);
    cr_assert_eq(analysis->largest.retained.bytes, 24ULL * length + 16);
    cr_assert_eq(analysis->contents[0].rows[0].reachable.objects, length);
    arrfree(whole.steps);
    arrfree(part.steps);
    analysis_free(analysis);
}

/* The tags and lengths are those of ART's hprof.cc. */
Test(hprof, every_kind_of_root_and_heap_is_known)
{
    static const struct {
        uint8_t tag, extra;
        const char *name;
    } kinds[] = {
        {0xff, 0, "'unknown'"},           {0x01, 4, "'jni_global'"},
        {0x02, 8, "'jni_local'"},         {0x03, 8, "'java_frame'"},
        {0x04, 4, "'native_stack'"},      {0x05, 0, "'sticky_class'"},
        {0x06, 4, "'thread_block'"},      {0x07, 0, "'monitor'"},
        {0x08, 8, "'thread_object'"},     {0x89, 0, "'interned_string'"},
        {0x8a, 0, "'finalizing'"},        {0x8b, 0, "'debugger'"},
        {0x8c, 0, "'reference_cleanup'"}, {0x8d, 0, "'vm_internal'"},
        {0x8e, 8, "'jni_monitor'"},       {0x90, 0, "nothing"},
    };

    for (unsigned i = 0; i < 2 * COUNT_OF(kinds); i++) {
        struct hprof_writer writer = write_basic_classes(3, i % 2 ? 8 : 4);
        uint8_t tag = kinds[i / 2].tag;

        write_root(&writer, tag, FIRST, tag == 0x01 ? writer.id_size : kinds[i / 2].extra, 1);
        for (int heap = 0; heap < 3; heap++) {
            write_number(&writer.heap, 0xfe00000000 | (uint8_t)"ZIA"[heap], 5);
            write_number(&writer.heap, 0, writer.id_size);
            for (int node = 0; node <= heap; node++)
                write_node(&writer, FIRST + 64 * heap + 8 * node, 0, 0);
        }
        json_t *json = render_json(analyse_written(&writer, ASK("a.Node")));
        expect_json(json, "retained.0.root", kinds[i / 2].name);
        expect_json(json, "heaps.zygote", "{'objects': 1, 'bytes': 24}");
        expect_json(json, "heaps.image.objects", "2");
        expect_json(json, "heaps.app.objects", "3");
        json_decref(json);
    }
}

Test(hprof, places_in_an_array_or_a_list_make_one_group)
{
    struct hprof_writer writer = write_basic_classes(3, 4);

    write_class(&writer, (struct written_class){
                             OTHER, OBJECT, .name = "a.Holder",
                             .statics = FIELDS(REF("all", FIRST), REF("one", FIRST + 32))});
    write_root(&writer, STICKY_CLASS, OTHER, 0, 0);
    write_array(&writer, FIRST, ARRAY, (uint64_t[]){FIRST + 8, 0, FIRST + 16}, 3);
    write_node(&writer, FIRST + 8, 0, 0);
    write_node(&writer, FIRST + 16, 0, FIRST + 24);
    write_node(&writer, FIRST + 24, 0, 0);
    write_node(&writer, FIRST + 32, 0, 0);
    json_t *json = render_json(analyse_written(&writer, ASK("a.N*")));
    expect_json(json, "groups.0.count", "3");
    expect_json(json, "groups.0.retained_bytes", "72");
    expect_json(json, "groups.1.path", "['a.Holder.one']");
    expect_json(json, "retained.2.path", "['a.Holder.all', 'java.lang.Object[]', 'a.Node.right']");
    json_decref(json);
}

/* As in Android 7, where only an instance's class or a loader leads to an app's classes. */
static struct hprof_writer with_loaded_class(void)
{
    struct hprof_writer writer = write_basic_classes(3, 4);

    write_class(&writer, (struct written_class){OTHER, OBJECT, .name = "java.lang.ClassLoader"});
    write_class(&writer, (struct written_class){ANOTHER, OBJECT, FIRST, "b.c",
                                                .statics = FIELDS(REF("d", FIRST + 8))});
    write_instance(&writer, FIRST, OTHER, NO_FIELDS);
    write_root(&writer, UNKNOWN_ROOT, FIRST, 0, 0);
    write_node(&writer, FIRST + 8, 0, FIRST + 16);
    write_primitives(&writer, FIRST + 16, TYPE_LONG, NULL, 2);
    return writer;
}

Test(hprof, a_loader_holds_its_classes_where_no_field_says_so)
{
    struct hprof_writer writer = with_loaded_class();
    json_t *json = render_json(analyse_written(&writer, ASK("long[]")));

    expect_json(json, "retained.0.path",
                "['java.lang.ClassLoader.<classes>', 'b.c.d', 'a.Node.right']");
    expect_json(json, "retained.0.cause", "'static_field'");
    expect_json(json, "retained.0.retained_bytes", "32");
    cr_expect(json_is_string(json_object_get(json, "doubt")));
    json_decref(json);
}

Test(hprof, a_mapping_restores_classes_and_fields)
{
    static const char text[] = "com.example.Cache -> b.c:\r\n    int size -> d\r\n"
                               "    com.example.Link com.example.Merged.newest -> d\r\n"
                               "    1:1:void clear():9:9 -> d\r\n"
                               "com.example.Link -> a.Node:\r\n    long[] times -> right\r\n";
    int fd = memory_file(text, strlen(text));
    struct r8_mapping *mapping = r8_mapping_read(path_of_fd(fd));
    struct hprof_writer writer = with_loaded_class();
    struct analysis *analysis =
        analyse_written(&writer, (struct analysis_options){"long[]", mapping, NULL});

    r8_mapping_free(mapping);
    json_t *json = render_json(analysis);
    expect_json(json, "retained.0.path",
                "['java.lang.ClassLoader.<classes>', 'com.example.Cache.newest', "
                "'com.example.Link.times']");
    expect_json(json, "doubt", "null");
    json_decref(json);
    close(fd);
}

/* A thread whose name is a part of a char[], a message in use, and bitmaps with no cleaner. */
static struct hprof_writer with_android(void)
{
    struct hprof_writer writer = write_basic_classes(3, 4);
    const struct written_class classes[] = {
        {0x800, OBJECT, 0, "java.lang.String", 24,
         FIELDS(REF("value", FIRST + 64), {"offset", TYPE_INT, 1}, {"count", TYPE_INT, 3}), NULL},
        {0x808, OBJECT, 0, "java.lang.Thread", 16,
         FIELDS(REF("name", FIRST), REF("task", FIRST + 16)), NULL},
        {0x810, OBJECT, 0, "android.os.Message", 24,
         FIELDS({"flags", TYPE_INT, 1}, REF("target", FIRST + 8), REF("obj", FIRST + 24)), NULL},
        {0x818, OBJECT, 0, "android.graphics.Bitmap", 16, FIELDS(REF("mBuffer", 0)), NULL},
    };

    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        write_class(&writer, classes[i]);
        write_instance(&writer, FIRST + 8 * i, classes[i].id, classes[i].fields);
    }
    write_instance(&writer, FIRST + 32, 0x818, FIELDS(REF("", FIRST + 72)));
    write_instance(&writer, FIRST + 40, 0x818, FIELDS(REF("", FIRST + 72)));
    write_primitives(&writer, FIRST + 64, TYPE_CHAR, "\0x\0a\xd8\x3d\xde\0\0y", 5);
    write_primitives(&writer, FIRST + 72, TYPE_BYTE, "pixels", 6);
    write_root(&writer, 0x08, FIRST + 8, 8, 7);
    return writer;
}

Test(hprof, threads_messages_and_bitmaps_of_other_androids_are_read)
{
    struct hprof_writer writer = with_android();
    json_t *json = render_json(analyse_written(&writer, ASK("Bitmap")));

    expect_json(json, "retained.0.thread", "'a\xf0\x9f\x98\x80'");
    expect_json(json, "retained.0.cause", "'handler_message'");
    expect_json(json, "retained.0.retained_native_bytes", "null");
    expect_json(json, "bitmaps.count", "3");
    expect_json(json, "bitmaps.java_bytes", "6");
    expect_json(json, "bitmaps.duplicate_bytes", "0");
    expect_json(json, "bitmaps.unknown_count", "1");
    expect_json(json, "bitmaps.native_bytes", "null");
    json_decref(json);
}

Test(hprof, a_dump_cut_anywhere_is_refused_or_partial, .init = discard_stderr)
{
    struct hprof_writer writer = with_android();
    uint8_t *bytes = hprof_writer_finish(&writer);
    uint32_t count = 0;

    for (size_t size = 0; size < arrlenu(bytes); size++) {
        struct analysis *analysis = analyse_bytes(bytes, size, ASK("*"));
        char *expected = must_format("the file is cut short at offset %zu", size);

        cr_assert(analysis || !count, "size %zu", size);
        if (analysis) {
            cr_assert_str_eq(analysis->dump->problem, expected);
            cr_assert_geq(analysis->dump->count, count);
            count = analysis->dump->count;
        }
        analysis_free(analysis);
        free(expected);
    }
    cr_assert_eq(count, 17);
    arrfree(bytes);
}

Test(hprof, random_damage_is_survived, .init = discard_stderr)
{
    for (uint64_t seed = 1; seed <= 1000; seed++) {
        struct hprof_writer writer = with_android();
        uint8_t *bytes = hprof_writer_finish(&writer);
        uint64_t state = seed;

        for (int i = 0; i < 3; i++)
            bytes[random_below(&state, arrlenu(bytes))] ^= 1 << random_below(&state, 8);
        struct analysis *analysis = analyse_bytes(bytes, arrlenu(bytes), ASK("*"));
        if (analysis)
            json_decref(render_json(analysis));
        arrfree(bytes);
    }
}

Test(hprof, what_contradicts_itself_is_partial)
{
    static const char *const problems[] = {"an object has another's id",
                                           "an object does not fit its class",
                                           "an object does not fit its class",
                                           "a class has more than 256 superclasses",
                                           "a class is described again",
                                           "a class has no name",
                                           "a heap record has the unknown tag 0x77"};

    for (size_t i = 0; i < COUNT_OF(problems); i++) {
        struct hprof_writer writer = write_basic_classes(3, 4);
        size_t before = arrlenu(writer.heap);

        if (i == 0)
            write_node(&writer, NODE, 0, 0);
        else if (i <= 2)
            write_instance(&writer, FIRST, i == 1 ? NODE : OTHER, NO_FIELDS);
        else if (i == 3)
            write_class(&writer, (struct written_class){OTHER, OTHER, .name = "Loop"});
        else if (i <= 5)
            write_class(&writer,
                        (struct written_class){i == 4 ? NODE : OTHER, .name = "[unknown]"});
        else
            write_number(&writer.heap, 0x77, 1);
        char *expected =
            must_format("%s at offset %zu", problems[i], arrlenu(writer.head) + 9 + before);
        uint8_t *bytes = hprof_writer_finish(&writer);
        struct analysis *analysis = analyse_bytes(bytes, arrlenu(bytes), ASK(NULL));
        cr_expect_str_eq(analysis->dump->problem, expected);
        analysis_free(analysis);
        arrfree(bytes);
        free(expected);
    }
}
