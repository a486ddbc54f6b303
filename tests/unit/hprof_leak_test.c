/* Which objects are leaks, and what is blamed for each. */
#include <criterion/criterion.h>

#include "hprof_support.h"

#define FLAG(name, value) {name, TYPE_BOOLEAN, value}
#define ID(index) (FIRST + 8 * (index))

constexpr uint64_t ACTIVITY_CLASS = ID(0) + CLASS_ID_DISTANCE;

/* ID(0) is a destroyed Activity. */
static struct hprof_writer write_destroyed_activity(void)
{
    struct hprof_writer writer = write_basic_classes(3, 4);

    write_object(&writer, ID(0), "android.app.Activity",
                 FIELDS(FLAG("mDestroyed", 1), REF("listener", 0)));
    return writer;
}

static void write_activity(struct hprof_writer *writer, uint64_t id, bool is_destroyed,
                           uint64_t listener)
{
    write_instance(writer, id, ACTIVITY_CLASS, FIELDS(FLAG("", is_destroyed), REF("", listener)));
}

static void write_thread(struct hprof_writer *writer, uint64_t id, const char *name,
                         uint32_t serial)
{
    write_object(writer, id, "java.lang.Thread", FIELDS(REF("name", id + 8)));
    write_primitives(writer, id + 8, TYPE_BYTE, name, (uint32_t)strlen(name));
    write_root(writer, THREAD_OBJECT, id, 8, serial);
}

static struct hprof_writer write_leak_behind_live_activity(void)
{
    struct hprof_writer writer = write_destroyed_activity();

    write_activity(&writer, ID(1), false, ID(2));
    write_node(&writer, ID(2), ID(0), 0);
    write_holder(&writer, OTHER, "a.Tracker", FIELDS(REF("foreground", ID(1))));
    return writer;
}

Test(hprof_leak, what_holds_a_live_object_is_not_blamed)
{
    struct hprof_writer writer = write_leak_behind_live_activity();
    json_t *json = render_json(analyse_written(&writer, ASK(NULL)));

    expect_json(json, "retained.0.cause", "'instance_field'");
    expect_json(json, "retained.0.states", "['alive', 'alive', 'unknown', 'leaking']");
    expect_json(json, "retained.0.suspects", "['android.app.Activity.listener', 'a.Node.left']");
    expect_json(json, "retained.0.clear_any", "['android.app.Activity.listener', 'a.Node.left']");
    expect_json(json, "retained.0.clear_all.0.reference", "'android.app.Activity.listener'");
    expect_json(json, "retained.0.clear_all.0.holder_id", "'0x1008'");
    expect_json(json, "retained.0.clear_all.1", "nothing");
    json_decref(json);
    writer = write_leak_behind_live_activity();
    json = render_json(analyse_written(&writer, ASK("Node")));
    expect_json(json, "retained.0.cause", "'instance_field'");
    expect_json(json, "retained.0.suspects", "['android.app.Activity.listener']");
    json_decref(json);
}

Test(hprof_leak, the_text_has_both_paths_where_two_hold_a_leak)
{
    static const char expected[] =
        "       Held through the field android.app.Activity.listener\n"
        "                   [root: system class]\n"
        "         alive     static a.Tracker.foreground\n"
        "         alive   ? android.app.Activity.listener (not destroyed)\n"
        "         unknown ? a.Node.left\n"
        "         leaking   android.app.Activity (destroyed)\n"
        "       Also held by a running thread, until it ends or lets go: \"io\"\n"
        "                 ? [root: local variable in thread \"io\"]\n"
        "         unknown ? a.Node.right\n"
        "         leaking   android.app.Activity (destroyed)\n"
        "       To free it, clear all 2 of these:\n"
        "         android.app.Activity.listener\n"
        "         the root of a.Node (local variable in thread \"io\")\n";
    struct hprof_writer writer = write_leak_behind_live_activity();

    write_thread(&writer, ID(10), "io", 1);
    write_node(&writer, ID(3), 0, ID(0));
    write_root(&writer, JAVA_FRAME, ID(3), 8, 1);
    struct analysis *analysis = analyse_written(&writer, ASK(NULL));
    char *text = render_text(analysis);
    cr_expect_not_null(strstr(text, expected), "%s", text);
    free(text);
    analysis_free(analysis);
}

Test(hprof_leak, a_static_field_is_not_blamed_where_a_thread_holds_the_same_task)
{
    struct hprof_writer writer = write_destroyed_activity();

    write_thread(&writer, ID(10), "io", 1);
    write_node(&writer, ID(1), ID(0), 0);
    write_root(&writer, JAVA_FRAME, ID(1), 8, 1);
    write_holder(&writer, OTHER, "a.Executor", FIELDS(REF("active", ID(1))));
    json_t *json = render_json(analyse_written(&writer, ASK(NULL)));
    expect_json(json, "retained.0.cause", "'thread'");
    expect_json(json, "retained.0.clear_any", "['a.Node.left']");
    json_decref(json);
}

static void expect_counts(struct hprof_writer *writer, const char *leak_class,
                          const char *transient_count)
{
    json_t *json = render_json(analyse_written(writer, ASK(NULL)));

    expect_json(json, "retained.0.class", leak_class);
    expect_json(json, "transient_count", transient_count);
    json_decref(json);
}

Test(hprof_leak, what_only_housekeeping_holds_is_no_leak)
{
    static const char *const threads[] = {"main", "FinalizerDaemon", "FinalizerWatchdogDaemon"};
    static const uint8_t root_tags[] = {0x8a, 0x8b, 0x8c};

    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        struct hprof_writer writer = write_destroyed_activity();

        write_thread(&writer, ID(10), threads[i], 1);
        write_root(&writer, JAVA_FRAME, ID(0), 8, 1);
        expect_counts(&writer, "nothing", "1");
        writer = write_destroyed_activity();
        write_root(&writer, root_tags[i], ID(0), 0, 0);
        expect_counts(&writer, "nothing", "1");
    }
    struct hprof_writer writer = write_destroyed_activity();
    write_object(&writer, ID(1), "java.lang.Daemons$FinalizerDaemon",
                 FIELDS(REF("finalizingObject", ID(0))));
    write_holder(&writer, OTHER, "a.Holder", FIELDS(REF("daemon", ID(1))));
    expect_counts(&writer, "nothing", "0");
}

Test(hprof_leak, the_runtimes_threads_are_known_in_a_redacted_dump)
{
    for (int is_main = 0; is_main <= 1; is_main++) {
        struct hprof_writer writer = write_destroyed_activity();

        write_thread(&writer, ID(10), "????", 1);
        write_root(&writer, JAVA_FRAME, ID(0), 8, 1);
        if (is_main) {
            write_class(&writer, (struct written_class){OTHER, OBJECT, 0, "android.os.Looper", 16,
                                                        FIELDS(REF("mThread", 0)),
                                                        FIELDS(REF("sMainLooper", ID(1)))});
            write_instance(&writer, ID(1), OTHER, FIELDS(REF("", ID(10))));
        } else {
            write_object(&writer, ID(1), "java.lang.Daemons$Daemon", FIELDS(REF("thread", ID(10))));
        }
        expect_counts(&writer, "nothing", "1");
    }
}

Test(hprof_leak, housekeeping_hides_no_longer_path)
{
    struct hprof_writer writer = write_leak_behind_live_activity();

    write_thread(&writer, ID(10), "main", 1);
    write_root(&writer, JAVA_FRAME, ID(0), 8, 1);
    expect_counts(&writer, "'android.app.Activity'", "0");
    writer = write_destroyed_activity();
    write_thread(&writer, ID(10), "main", 1);
    write_activity(&writer, ID(1), false, ID(0));
    write_root(&writer, JAVA_FRAME, ID(1), 8, 1);
    expect_counts(&writer, "'android.app.Activity'", "0");
}

Test(hprof_leak, the_suspects_end_at_the_first_part_of_a_destroyed_activity)
{
    struct hprof_writer writer = write_destroyed_activity();

    write_object(&writer, ID(1), "android.content.ContextWrapper", FIELDS(REF("mBase", ID(0))));
    write_object(&writer, ID(2), "android.view.View",
                 FIELDS(REF("mContext", ID(1)), REF("mAttachInfo", 0)));
    write_holder(&writer, OTHER, "a.Cache", FIELDS(REF("one", ID(2)), REF("two", ID(2))));
    json_t *json = render_json(analyse_written(&writer, ASK(NULL)));
    expect_json(json, "retained.0.states", "['alive', 'leaking', 'leaking', 'leaking']");
    expect_json(json, "retained.0.suspects", "['a.Cache.one']");
    expect_json(json, "retained.0.clear_any", "[]");
    expect_json(json, "retained.0.clear_all.1.reference", "'a.Cache.two'");
    expect_json(
        json, "retained.0.clear_all.1.path",
        "['a.Cache.two', 'android.view.View.mContext', 'android.content.ContextWrapper.mBase']");
    json_decref(json);
}

Test(hprof_leak, a_leak_within_another_goes_with_it)
{
    struct hprof_writer writer = write_destroyed_activity();

    write_activity(&writer, ID(1), true, ID(2));
    write_node(&writer, ID(2), ID(0), 0);
    write_holder(&writer, OTHER, "a.Cache", FIELDS(REF("last", ID(1))));
    struct analysis *analysis = analyse_written(&writer, ASK(NULL));
    char *text = render_text(analysis);
    cr_expect_not_null(strstr(text, "Held only by a leaked android.app.Activity"), "%s", text);
    free(text);
    json_t *json = render_json(analysis);
    expect_json(json, "retained.0.within_leak", "null");
    expect_json(json, "retained.1.within_leak", "'0x1008'");
    expect_json(json, "retained.1.clear_any", "['a.Cache.last']");
    json_decref(json);
}

Test(hprof_leak, a_stopped_service_is_blamed_on_its_binders_field)
{
    struct hprof_writer writer = write_basic_classes(3, 4);

    write_object(&writer, ID(0), "android.app.Service", FIELDS(REF("mThread", ID(3))));
    write_instance(&writer, ID(1), ID(0) + CLASS_ID_DISTANCE, FIELDS(REF("", ID(3))));
    write_instance(&writer, ID(2), ID(0) + CLASS_ID_DISTANCE, FIELDS(REF("", 0)));
    write_object(&writer, ID(3), "android.app.ActivityThread", FIELDS(REF("mServices", ID(4))));
    write_object(&writer, ID(4), "android.util.ArrayMap",
                 FIELDS(REF("mArray", ID(5)), {"mSize", TYPE_INT, 1}));
    write_array(&writer, ID(5), ARRAY, (uint64_t[]){0, ID(1)}, 2);
    write_object(&writer, ID(6), "android.os.Binder", FIELDS(REF("service", ID(0))));
    write_root(&writer, JNI_GLOBAL, ID(6), 4, 0);
    write_holder(&writer, OTHER, "a.Holder", FIELDS(REF("thread", ID(3)), REF("unused", ID(2))));
    json_t *json = render_json(analyse_written(&writer, ASK(NULL)));
    expect_json(json, "retained.0.leak", "'stopped_service'");
    expect_json(json, "retained.0.cause", "'jni_global'");
    expect_json(json, "retained.0.clear_all.0.reference", "'android.os.Binder.service'");
    expect_json(json, "retained.1", "nothing");
    json_decref(json);
}

Test(hprof_leak, a_watched_object_is_a_leak_once_leakcanary_found_it_retained)
{
    struct hprof_writer writer = write_basic_classes(3, 4);

    write_class(&writer,
                (struct written_class){ANOTHER, REFERENCE, 0, "leakcanary.KeyedWeakReference", 24,
                                       FIELDS({"retainedUptimeMillis", TYPE_LONG, 0}), NULL});
    write_instance(&writer, ID(2), ANOTHER, FIELDS({"", TYPE_LONG, 5000}, REF("", ID(0))));
    write_instance(&writer, ID(3), ANOTHER, FIELDS({"", TYPE_LONG, UINT64_MAX}, REF("", ID(1))));
    write_node(&writer, ID(0), 0, 0);
    write_node(&writer, ID(1), 0, 0);
    write_holder(&writer, OTHER, "a.Holder", FIELDS(REF("old", ID(0)), REF("new", ID(1))));
    json_t *json = render_json(analyse_written(&writer, ASK(NULL)));
    expect_json(json, "retained.0.leak", "'watched_object'");
    expect_json(json, "retained.0.path", "['a.Holder.old']");
    expect_json(json, "retained.1", "nothing");
    json_decref(json);
}

Test(hprof_leak, nothing_is_named_where_too_many_references_hold_a_leak)
{
    struct hprof_writer writer = write_destroyed_activity();

    for (uint64_t i = 1; i <= MAX_CUT_SIZE + 1; i++) {
        write_node(&writer, ID(i), ID(0), 0);
        write_root(&writer, JNI_GLOBAL, ID(i), 4, 0);
    }
    json_t *json = render_json(analyse_written(&writer, ASK(NULL)));
    expect_json(json, "retained.0.clear_all", "null");
    expect_json(json, "retained.0.suspects", "['a.Node.left']");
    json_decref(json);
}

Test(hprof_leak, a_long_second_path_keeps_both_its_ends)
{
    struct hprof_writer writer = write_destroyed_activity();

    for (uint64_t i = 1; i <= 100; i++)
        write_node(&writer, ID(i), i < 100 ? ID(i + 1) : 0, i < 100 ? 0 : ID(0));
    write_holder(&writer, OTHER, "a.Holder", FIELDS(REF("near", ID(0)), REF("far", ID(1))));
    struct analysis *analysis = analyse_written(&writer, ASK(NULL));
    struct path path =
        paths_get_through(&analysis->paths, analysis->leak_set.leaks->cut.chains[1], 32);
    cr_expect_eq(path.omitted, 101 - 32);
    cr_expect_str_eq(path.steps[0].field, "far");
    cr_expect_str_eq(path.steps[FIRST_STEPS - 1].field, "left");
    cr_expect_null(path.steps[FIRST_STEPS].class);
    cr_expect_str_eq(arrlast(path.steps).field, "right");
    arrfree(path.steps);
    analysis_free(analysis);
}

Test(hprof_leak, suppressions_match_the_class_and_what_follows_the_last_live_object)
{
    static const struct {
        const char *pattern, *class, *expected_bytes;
    } cases[] = {
        {"Activity.listener", NULL, "16"}, {"^a.Node$", NULL, "16"},
        {"^android.*ty$", NULL, "16"},     {"Tracker", NULL, "0"},
        {"listener", "Node", "40"},        {"Tracker", "Node", "0"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct hprof_writer writer = write_leak_behind_live_activity();
        struct suppression_list list = {0};

        arrput(list.entries, (struct suppression){.pattern = must_strdup(cases[i].pattern)});
        json_t *json = render_json(
            analyse_written(&writer, (struct analysis_options){cases[i].class, NULL, &list}));
        expect_json(json, "suppressed.retained_bytes", cases[i].expected_bytes);
        expect_json(json, "suppressed.patterns.0.retained_bytes", cases[i].expected_bytes);
        cr_expect_eq(json_array_size(json_object_get(json, "retained")),
                     1 - list.entries->leak_count);
        json_decref(json);
        suppressions_clear(&list);
    }
}

/* Most changes leave the records whole, and so rewire the graph and the lifecycles. */
Test(hprof_leak, random_damage_to_a_dump_with_leaks_is_survived, .init = discard_stderr)
{
    struct hprof_writer writer = write_leak_behind_live_activity();
    struct suppression_list list = {0};
    size_t leak_count = 0;

    arrput(list.entries, (struct suppression){.pattern = must_strdup("right")});
    write_thread(&writer, ID(10), "main", 1);
    write_object(&writer, ID(3), "android.content.ContextWrapper", FIELDS(REF("mBase", ID(0))));
    write_object(&writer, ID(4), "android.view.View", FIELDS(REF("mContext", ID(3))));
    write_node(&writer, ID(5), ID(4), ID(2));
    write_root(&writer, JNI_GLOBAL, ID(5), 4, 0);
    write_root(&writer, JAVA_FRAME, ID(1), 8, 1);
    size_t heap_size = arrlenu(writer.heap);
    uint8_t *bytes = hprof_writer_finish(&writer);
    for (uint64_t seed = 1; seed <= 1000; seed++) {
        uint64_t state = seed;
        uint8_t *byte = &arrlast(bytes) - random_below(&state, heap_size), saved = *byte;

        *byte ^= 1 << random_below(&state, 8);
        struct analysis *analysis =
            analyse_bytes(bytes, arrlenu(bytes), (struct analysis_options){.suppressions = &list});
        *byte = saved;
        if (!analysis)
            continue;
        leak_count += arrlenu(analysis->leak_set.leaks);
        heap_summary_free(heap_summary_new(analysis));
        free(render_text(analysis));
        json_decref(render_json(analysis));
    }
    cr_expect_gt(leak_count, 500);
    suppressions_clear(&list);
    arrfree(bytes);
}

constexpr uint64_t LISTED_LEAK_COUNT = 10'000;

/* a.Holder.list is a linked list. The `right` of each node is a destroyed Activity. */
static struct hprof_writer write_list_of_leaks(void)
{
    struct hprof_writer writer = write_destroyed_activity();

    for (uint64_t i = 1; i <= LISTED_LEAK_COUNT; i++) {
        write_node(&writer, ID(2 * i), i < LISTED_LEAK_COUNT ? ID(2 * i + 2) : 0, ID(2 * i + 1));
        write_activity(&writer, ID(2 * i + 1), true, 0);
    }
    write_holder(&writer, OTHER, "a.Holder", FIELDS(REF("list", ID(2))));
    return writer;
}

Test(hprof_leak, every_leak_in_a_long_list_has_its_reference_named)
{
    struct hprof_writer writer = write_list_of_leaks();
    struct analysis *analysis = analyse_written(&writer, ASK(NULL));

    cr_assert_eq(arrlenu(analysis->leak_set.leaks), LISTED_LEAK_COUNT);
    array_for_each (leak, analysis->leak_set.leaks) {
        cr_assert_eq(arrlenu(leak->cut.chains), 1);
        struct path path = leak_get_path(leak, &analysis->paths, 0);
        cr_assert_str_eq(path.blame.culprit.field, "list");
        cr_assert(path.steps[0].frees && arrlast(path.steps).frees);
        arrfree(path.steps);
    }
    cr_expect_eq(arrlenu(analysis->leaks.groups), 1);
    analysis_free(analysis);
}

Test(hprof_leak, every_leak_in_a_long_list_is_suppressed)
{
    struct hprof_writer writer = write_list_of_leaks();
    struct suppression_list list = {0};

    arrput(list.entries, (struct suppression){.pattern = must_strdup("Holder.list")});
    struct analysis *analysis =
        analyse_written(&writer, (struct analysis_options){.suppressions = &list});
    cr_expect_eq(list.entries->leak_count, LISTED_LEAK_COUNT);
    cr_expect_eq(arrlenu(analysis->leak_set.leaks), 0);
    analysis_free(analysis);
    suppressions_clear(&list);
}
