#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <inttypes.h>
#include <unistd.h>

#include "model/deobfuscation.h"
#include "model/frames.h"
#include "support.h"
#include "symbols/r8_mapping.h"

#define VERSION(number) "# {\"id\":\"com.android.tools.r8.mapping\",\"version\":\"" number "\"}\n"
#define METADATA(id, rest) "      # {\"id\":\"com.android.tools.r8." id "\"" rest "}\n"
#define SYNTHESIZED METADATA("synthesized", "")
#define OUTLINE METADATA("outline", "")
#define CALL_SITE(positions) METADATA("outlineCallsite", ",\"positions\":{" positions "}")
#define SOURCE_FILE(name) "# {\"id\":\"sourceFile\",\"fileName\":\"" name "\"}\n"

enum {
    MODULE_DEX = 1,
    MODULE_ART
};

static void apply_records(struct model *model, uint8_t *records)
{
    cr_assert(model_apply(model, records, arrlenu(records)));
    arrfree(records);
}

static struct model *create_model(void)
{
    struct model *model = model_new();
    struct module_record dex = {.is_java = true}, art = {};
    uint8_t *records = NULL;

    RECORD_APPEND(&records, RECORD_MODULE, dex, "classes.dex");
    RECORD_APPEND(&records, RECORD_MODULE, art, "libart.so");
    apply_records(model, records);
    return model;
}

/* `text` is "a.b", "a.b:LINE" or "a.b:LINE:FILE", or "nterp" for a frame of ART's. A dex pc is
 * "a.b:PC:", with no file. Several with a '+' between them are what ART inlined into one frame.
 * Returns the new stack. */
static uint32_t push_frame(struct model *model, uint32_t caller, const char *text)
{
    struct frame_record frame = {.module = strcmp(text, "nterp") ? MODULE_DEX : MODULE_ART};
    uint64_t id = arrlenu(model->stacks), name_id = arrlenu(model->names);
    struct stack_record stack = {arrlenu(model->frames), caller ? id - caller : 0};
    char *copy = must_strdup(text), *rest = copy;
    uint8_t *records = NULL;

    RECORD_APPEND(&records, RECORD_FRAME, frame, NULL);
    for (char *part; (part = strsep(&rest, "+")); name_id += 2) {
        const char *function = strsep(&part, ":"), *line = strsep(&part, ":");
        bool has_file = line && (!part || *part);
        struct symbol_record symbol = {stack.frame, name_id, has_file ? name_id + 1 : 0,
                                       line ? strtoull(line, NULL, 10) : 0, rest != NULL};

        record_append(&records, RECORD_NAME, NULL, 0, function, NULL);
        record_append(&records, RECORD_NAME, NULL, 0, part ?: "SourceFile", NULL);
        RECORD_APPEND(&records, RECORD_SYMBOL, symbol, NULL);
    }
    RECORD_APPEND(&records, RECORD_STACK, stack, NULL);
    apply_records(model, records);
    free(copy);
    return (uint32_t)id;
}

/* `frames` has the innermost first, with spaces between them. */
static uint32_t push_frames(struct model *model, uint32_t stack, const char *frames)
{
    char *copy = must_strdup(frames);

    for (char *space; (space = strrchr(copy, ' ')); *space = '\0')
        stack = push_frame(model, stack, space + 1);
    stack = push_frame(model, stack, copy);
    free(copy);
    return stack;
}

static int apply_mapping(struct model *model, const char *mapping)
{
    int fd = memory_file(mapping, strlen(mapping));
    int error = deobfuscate(path_of_fd(fd), model);

    close(fd);
    return error;
}

static void expect_stack(const struct model *model, uint32_t stack, const char *expected)
{
    struct shown_frame *frames = model_frames(model, stack, KIND_MMAP);
    char *actual;
    size_t size;
    FILE *out = must_open_text(&actual, &size);

    array_for_each (frame, frames) {
        fprintf(out, "%s%s", frame == frames ? "" : " ", frame->function);
        if (frame->file)
            fprintf(out, "(%s:%" PRIu64 ")", frame->file, frame->line);
    }
    fclose(out);
    cr_expect_str_eq(actual, expected);
    free(actual);
    arrfree(frames);
}

static void expect_retrace(const char *mapping, const char *frames, const char *expected)
{
    struct model *model = create_model();
    uint32_t stack = push_frames(model, 0, frames);

    cr_assert_eq(apply_mapping(model, mapping), 0, "%s", mapping);
    expect_stack(model, stack, expected);
    model_free(model);
}

static struct r8_mapping *read_mapping(const char *text, size_t size)
{
    int fd = memory_file(text, size);
    struct r8_mapping *mapping = r8_mapping_read(path_of_fd(fd));

    close(fd);
    return mapping;
}

static void expect_message(const char *expected)
{
    char message[512] = "";

    fflush(stderr);
    cr_assert(fgets(message, sizeof(message), cr_get_redirected_stderr()));
    cr_expect(strstr(message, expected), "%s lacks %s", message, expected);
}

Test(r8_mapping, each_form_of_range_gives_its_line)
{
    static const char mapping[] = "Cart -> a:\n"
                                  "    3:5:void shifted():40:42 -> a\n"
                                  "    6:9:void shifted():50:50 -> a\n"
                                  "    12:10:void shifted():62:60 -> a\n"
                                  "    13:0:void shifted():70:0 -> a\n"
                                  "    14:15:void shifted():80:89 -> a\n"
                                  "    16:16:void shifted():0:0 -> a\n"
                                  "    20:29:void unchanged() -> b\n"
                                  "    void rangeless() -> b\n"
                                  "    0:65535:void uniform():33:33 -> c\n"
                                  "  1 : 2 : 9type  spaced (int, int) : 5 : 6->d\n";

    expect_retrace(mapping, "a.a:4 a.a:8", "Cart.shifted(Cart.java:41) Cart.shifted(Cart.java:50)");
    expect_retrace(mapping, "a.a:11 a.a:13",
                   "Cart.shifted(Cart.java:61) Cart.shifted(Cart.java:70)");
    expect_retrace(mapping, "a.a:15 a.a:16", "Cart.shifted Cart.shifted");
    expect_retrace(mapping, "a.b:25 a.b:30",
                   "Cart.unchanged(Cart.java:25) Cart.rangeless(Cart.java:30)");
    expect_retrace(mapping, "a.c:7 a.c", "Cart.uniform(Cart.java:33) Cart.uniform(Cart.java:33)");
    expect_retrace(mapping, "a.d:2", "Cart.spaced(Cart.java:6)");
    expect_retrace(mapping, "a.kept:7 z.a:7:Z.java", "Cart.kept(Cart.java:7) z.a(Z.java:7)");
}

Test(r8_mapping, methods_inlined_by_r8_and_by_art_are_both_restored)
{
    expect_retrace(
        "Cart -> a:\n"
        "    1:2:int shop.Item.price():8:9 -> a\n"
        "    1:2:void add():30 -> a\n"
        "    1:1:void checkOut():50:50 -> b\n",
        "a.a:2+a.b:1",
        "shop.Item.price(Item.java:9) Cart.add(Cart.java:30) Cart.checkOut(Cart.java:50)");
}

Test(r8_mapping, a_source_file_is_the_recorded_one_or_else_inferred)
{
    static const char mapping[] = "Cart -> a:\n" SOURCE_FILE(
        "Check\\u006fut.kt") "    1:1:void Cache.store():31:31 -> a\n"
                             "    1:1:void add():12 -> a\n"
                             "Cache -> R8$$REMOVED$$CLASS$$0:\n"
                             "# { id: sourceFile, 'fileName': 'Storage \"new\".kt' }\n"
                             "shop.ToolsKt$sort$1 -> b:\n"
                             "shop.Till$Drawer -> c:\n";

    expect_retrace(mapping, "a.a:1", "Cache.store(Storage \"new\".kt:31) Cart.add(Checkout.kt:12)");
    expect_retrace(mapping, "b.run:3", "shop.ToolsKt$sort$1.run(Tools.kt:3)");
    expect_retrace(mapping, "c.run:3 c.run:4:Other.kt",
                   "shop.Till$Drawer.run(Till.java:3) shop.Till$Drawer.run(Till.kt:4)");
}

Test(r8_mapping, an_ambiguous_frame_has_every_name_and_only_a_certain_line)
{
    static const char mapping[] = "Cart -> a:\n"
                                  "    0:3:void Item.price():8:8 -> a\n"
                                  "    0:3:void add():30 -> a\n"
                                  "    4:4:void add():31:31 -> a\n"
                                  "    5:5:void add(int):35:35 -> a\n"
                                  "    4:4:void remove():40:40 -> a\n"
                                  "    6:6:void Till.open():50:50 -> a\n"
                                  "    void first() -> b\n"
                                  "    void second() -> b\n"
                                  "    0:3:void Item.price():8:8 -> c\n"
                                  "    0:3:void total():60 -> c\n"
                                  "    4:4:void total():61:61 -> c\n";

    expect_retrace(mapping, "a.a", "Cart.add|remove|Till.open");
    expect_retrace(mapping, "a.a:4", "Cart.add|remove");
    expect_retrace(mapping, "a.b:7", "Cart.first|second(Cart.java:7)");
    expect_retrace(mapping, "a.c", "Cart.total");
    expect_retrace("C -> a:\n V a() -> a\n V b() -> a\n V c() -> a\n V d() -> a\n V e() -> a\n"
                   " V f() -> a\n V g() -> a\n V h() -> a\n V i() -> a\n V j() -> a\n",
                   "a.a", "C.a|b|c|d|e|f|g|h|[2 more]");
}

#define LAMBDA                                                                            \
    "Lambda -> l:\n"                                                                      \
    "    1:1:void run():0:0 -> a\n" SYNTHESIZED "    2:2:void Cart.lambda$0():9:9 -> a\n" \
    "    2:2:void run():0 -> a\n"                                                         \
    "    3:3:void bridge():0:0 -> b\n" SYNTHESIZED "    4:4:void compare():5:5 -> b\n"

Test(r8_mapping, synthesized_methods_are_left_out_from_version_1)
{
    expect_retrace(VERSION("1.0") LAMBDA, "x.y l.a:1 nterp l.a:2 x.z",
                   "x.y Cart.lambda$0(Cart.java:9) x.z");
    expect_retrace(VERSION("1.0") LAMBDA, "l.b x.z", "Lambda.compare x.z");
    expect_retrace(VERSION("1.0") LAMBDA, "x.y l.a:1", "x.y Lambda.run");
    expect_retrace(LAMBDA, "l.a:1 x.z", "Lambda.run x.z");
}

Test(r8_mapping, a_synthesized_frame_without_a_line_stays_if_code_was_inlined_into_it)
{
    expect_retrace(VERSION("1.0") LAMBDA, "x.y l.a x.z", "x.y Lambda.run x.z");
    expect_retrace(VERSION("1.0") LAMBDA "    3:3:void other():7:7 -> a\n", "l.a x.z",
                   "Lambda.run|other x.z");
    expect_retrace(VERSION("1.0") "Lambda -> l:\n    1:1:void run():0:0 -> a\n" SYNTHESIZED,
                   "x.y l.a x.z", "x.y x.z");
}

Test(r8_mapping, a_dex_pc_gives_a_line_only_if_the_mapping_translates_it)
{
    static const char mapping[] = "Cart -> a:\n"
                                  "    void add() -> a\n"
                                  "    0:20:void remove():40:40 -> b\n";

    expect_retrace(mapping,
                   "a.a:17: a.kept:17: a.b:17:", "Cart.add Cart.kept Cart.remove(Cart.java:40)");
}

Test(r8_mapping, removed_classes_of_two_runs_may_share_a_name)
{
    expect_retrace("Cache -> R8$$REMOVED$$CLASS$$0:\n" SOURCE_FILE("Storage.kt") //
                   "Cart -> a:\n    1:1:void Cache.store():31:31 -> a\n"
                   "java.time.Clock -> R8$$REMOVED$$CLASS$$0:\n",
                   "a.a:1", "Cache.store(Storage.kt:31)");
}

Test(r8_mapping, a_newer_version_is_read_with_a_warning, .init = cr_redirect_stderr)
{
    expect_retrace(VERSION("3.0") LAMBDA, "l.a:1 x.z", "x.z");
    expect_message("line 1: format version 3.0 is newer");
}

static const char outlines[] = VERSION("2.0") //
    "Outline -> o:\n"
    "    1:2:void m():0:0 -> a\n" OUTLINE //
    "    3:3:int Item.price():8:8 -> a\n"
    "    3:3:void m():0 -> a\n"
    "    1:1:void n():0:0 -> b\n" OUTLINE CALL_SITE("\"2\":7") //
    "    7:7:void n():0:0 -> b\n"
    "Cart -> c:\n"
    "    4:4:void add():0:0 -> a\n" CALL_SITE("\"1\":10,\"2\":11,\"3\":12,\"7\":13") //
    "    10:10:void Cache.store():31:31 -> a\n"
    "    10:10:void add():20 -> a\n"
    "    11:13:void add():21:23 -> a\n";

Test(r8_mapping, one_call_site_gives_each_position_in_an_outline_its_own_line)
{
    struct model *model = create_model();
    uint32_t call_site = push_frames(model, 0, "nterp c.a:4 x.z");
    uint32_t first = push_frames(model, call_site, "x.y o.a:1");
    uint32_t second = push_frames(model, call_site, "x.y o.a:2");

    cr_assert_eq(apply_mapping(model, outlines), 0);
    expect_stack(model, first, "x.y Cache.store(Cache.java:31) Cart.add(Cart.java:20) x.z");
    expect_stack(model, second, "x.y Cart.add(Cart.java:21) x.z");
    expect_stack(model, call_site, "Cart.add x.z");
    model_free(model);
}

Test(r8_mapping, an_outline_may_be_nested_inlined_or_without_a_line)
{
    expect_retrace(outlines, "o.a:3 c.a:4", "Item.price(Item.java:8) Cart.add(Cart.java:22)");
    expect_retrace(outlines, "o.a:2 nterp o.b:1 nterp c.a:4", "Cart.add(Cart.java:23)");
    expect_retrace(outlines, "o.a:2+c.a:4", "Cart.add(Cart.java:21)");
    expect_retrace(outlines, "o.a c.a:4", "Cart.add");
    expect_retrace(outlines, "x.y o.a:1", "x.y Outline.m");
}

Test(r8_mapping, a_rule_for_a_thrown_exception_removes_no_frame)
{
    expect_retrace(VERSION("2.0") "Cart -> a:\n    1:1:void get():5:5 -> a\n"
                                  "    1:1:void add():9 -> a\n" //
                   METADATA("rewriteFrame", ",\"conditions\":[\"throws(Ljava/lang/Error;)\"],"
                                            "\"actions\":[\"removeInnerFrames(1)\"]"),
                   "a.a:1", "Cart.get(Cart.java:5) Cart.add(Cart.java:9)");
}

Test(r8_mapping, a_field_is_found_by_its_name_and_residual_type)
{
    static const char text[] = VERSION("2.2") //
        "Cart -> a:\n"
        "    long weight -> a\n"
        "    int[] prices -> a\n"
        "    shop.Color color -> a\n" METADATA("residualsignature", ",\"signature\":\"I\"") //
        "    shop.Item shop.Merged.newest -> b\n"
        "    shop.Till till -> b\n"
        "    void clear() -> c\n";
    struct r8_mapping *mapping = read_mapping(text, strlen(text));

    cr_expect_str_eq(r8_find_field_name(mapping, "a", "a", 'J'), "weight");
    cr_expect_str_eq(r8_find_field_name(mapping, "a", "a", 'L'), "prices");
    cr_expect_str_eq(r8_find_field_name(mapping, "a", "a", 'I'), "color");
    cr_expect_str_eq(r8_find_field_name(mapping, "a", "a", 0), "weight|prices|color");
    cr_expect_str_eq(r8_find_field_name(mapping, "a", "b", 'L'), "newest|till");
    cr_expect_null(r8_find_field_name(mapping, "a", "c", 0));
    cr_expect_null(r8_find_field_name(mapping, "b", "a", 0));
    r8_mapping_free(mapping);
}

Test(r8_mapping, the_way_that_a_file_was_saved_changes_nothing)
{
    static const char *const mappings[] = {
        "Cart -> a:\r\n    1:1:void add():5:5 -> a\r\n",
        "Cart -> a:\r    1:1:void add():5:5 -> a\r",
        "\ufeffCart -> a: \n\n\t1:1:void add():5:5 -> a",
        "$ cat mapping.txt\nCart -> a:\n    1:1:void add():5:5 -> a\n",
    };

    for (size_t i = 0; i < COUNT_OF(mappings); i++)
        expect_retrace(mappings[i], "a.a:1", "Cart.add(Cart.java:5)");
}

Test(r8_mapping, utf_16_keeps_every_character_in_either_byte_order, .init = cr_redirect_stderr)
{
    static const uint16_t text[] = u"\ufeffGröße𝒇 -> ʻ:\n";
    constexpr size_t size = sizeof(text) - sizeof(*text);
    char swapped[size];

    swab(text, swapped, size);
    for (int is_swapped = 0; is_swapped < 2; is_swapped++) {
        struct r8_mapping *mapping = read_mapping(is_swapped ? swapped : (const char *)text, size);

        cr_expect_str_eq(r8_class_name(mapping, "ʻ"), "Größe𝒇");
        r8_mapping_free(mapping);
    }
    cr_expect_null(read_mapping(swapped, 14));
    expect_message("damaged or cut UTF-16, at offset 12");
    cr_expect_null(read_mapping(swapped, 5));
    expect_message("damaged or cut UTF-16, at offset 4");
}

Test(r8_mapping, damage_is_reported_with_its_line_and_cause, .init = cr_redirect_stderr)
{
    static const char *const cases[][2] = {
        {"    1:2:void add(", "it has no '->'"},
        {"    1:2:void add() ->", "no name follows"},
        {"    1:2:void add(int -> a", "no ')'"},
        {"    1:void add() -> a", "the obfuscated lines"},
        {"    1:99999999999:void add() -> a", "the obfuscated lines"},
        {"    1:2:void add():x -> a", "the original lines"},
        {"    1:2:int size -> a", "has no parameters"},
        {"    int size -> a    int weight -> b", "more than one '->'"},
        {"Shop -> b", "a final ':'"},
        {"# {\"id\":\"sourceFile\",\"fileN", "no final '}'"},
        {"Shop -> a:", "a stands for both Cart and Shop"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *text = must_format("Cart -> a:\n%s", cases[i][0]);

        cr_expect_null(read_mapping(text, strlen(text)), "%s", text);
        expect_message(cases[i][1]);
        cr_expect_null(read_mapping(text, strlen(text)));
        expect_message(", line 2");
        free(text);
    }
    cr_expect_null(read_mapping("Cart -> a:\n\0Shop -> b:\n", 23));
    expect_message("line 2 holds a NUL byte");
    cr_expect_null(read_mapping("    int size -> a\n", 18));
    expect_message("line 1 cannot be read as part of an R8 mapping, as no class precedes");
    cr_expect_null(read_mapping("hello\n", 6));
    expect_message("holds no R8 mapping");
}

Test(r8_mapping, inlining_past_the_limit_is_refused, .init = cr_redirect_stderr)
{
    char *text;
    size_t size;
    FILE *out = must_open_text(&text, &size);

    fputs("Cart -> a:\n", out);
    for (int i = 0; i < 1002; i++)
        fputs("    1:1:void add():5 -> a\n", out);
    fclose(out);
    cr_expect_null(read_mapping(text, size));
    expect_message("line 1003: methods are inlined deeper than the limit of 1000");
    free(text);
}

Test(r8_mapping, any_line_of_a_range_is_restored_and_damage_is_survived, .init = cr_redirect_stderr)
{
    for (uint64_t seed = 1; seed <= 500; seed++) {
        uint64_t state = seed, first = 2 + random_below(&state, 999);
        uint64_t span = random_below(&state, 50), original = 1 + random_below(&state, 9999);
        uint64_t step = random_below(&state, span + 1);
        char *mapping = must_format("Cart -> a:\n    1:1:void other():3 -> b\n"
                                    "    %lu:%lu:void add(int):%lu:%lu -> b\n",
                                    first, first + span, original, original + span);
        char *frame = must_format("a.b:%lu", first + step);
        char *expected = must_format("Cart.add(Cart.java:%lu)", original + step);
        struct model *model = create_model();

        expect_retrace(mapping, frame, expected);
        mapping[random_below(&state, strlen(mapping))] = " .:()\n->"[random_below(&state, 8)];
        push_frames(model, 0, frame);
        apply_mapping(model, mapping);
        model_free(model);
        free(expected);
        free(frame);
        free(mapping);
    }
}
