/* From a module's symbols to the frames that a report shows. */
#include "elf_writer.h"
#include "model/frames.h"
#include "support.h"
#include "symbols/namer.h"

constexpr uint64_t CODE_ADDRESS = 0x1000;
constexpr uint64_t FUNCTION_SIZE = 16;

/* Takes `module` over. `addresses` are innermost first. Returns the names with "|" between them,
 * and a "J:" before those of Java frames, for the caller to free. */
static char *format_stack(struct module *module, const uint64_t *addresses, uint32_t depth)
{
    struct module_record module_record = {module->is_java};
    struct namer *namer = namer_new(0);
    struct model *model = model_new();
    uint8_t *records = NULL;
    char *text;
    size_t size;

    RECORD_APPEND(&records, RECORD_MODULE, module_record, module->path);
    for (uint32_t id = 1; id <= depth; id++) {
        struct frame_record frame = {1, addresses[depth - id]};
        struct stack_record stack = {id, id > 1};

        RECORD_APPEND(&records, RECORD_FRAME, frame, NULL);
        RECORD_APPEND(&records, RECORD_STACK, stack, NULL);
        namer_describe(namer, &records, id, module, frame.address);
    }
    cr_assert(model_apply(model, records, arrlenu(records)));
    struct shown_frame *frames = model_frames(model, depth, KIND_MMAP);
    FILE *out = must_open_text(&text, &size);
    array_for_each (frame, frames)
        fprintf(out, "%s%s%s", frame == frames ? "" : "|", frame->is_java ? "J:" : "",
                frame->function ?: "?");
    fclose(out);
    arrfree(frames);
    arrfree(records);
    model_free(model);
    namer_free(namer);
    module_free(module);
    return text;
}

/* The stack has a frame in each of `symbol_names`, innermost first, which ends with NULL. */
static void expect_stack(const char *path, const char *const symbol_names[], const char *expected)
{
    struct test_elf file = {.path = path};
    uint64_t addresses[TEST_ELF_CAPACITY];
    uint32_t depth = 0;

    for (; symbol_names[depth]; depth++) {
        addresses[depth] = CODE_ADDRESS + depth * FUNCTION_SIZE;
        file.symbols[depth] =
            (struct test_symbol){symbol_names[depth], addresses[depth], FUNCTION_SIZE, false};
    }
    char *actual = format_stack(create_test_module(&file), addresses, depth);
    cr_expect_str_eq(actual, expected);
    free(actual);
}

#define EXPECT_STACK(path, expected, ...) \
    expect_stack(path, (const char *const[]){__VA_ARGS__, NULL}, expected)

Test(frames, only_bionics_linker_loses_the_prefix_of_its_symbols)
{
    EXPECT_STACK("linker64", "rtld_db_dlactivity|soinfo::call_constructors()|__linker_init",
                 "rtld_db_dlactivity", "__dl__ZN6soinfo17call_constructorsEv", "__dl___linker_init",
                 "__dl__start");
    EXPECT_STACK("libc.so.6", "__dl_iterate_phdr", "__dl_iterate_phdr");
}

Test(frames, bionics_start_up_frames_are_left_out)
{
    EXPECT_STACK("a", "run", "run", "__libc_init", "do_arm64_start", "_start");
    EXPECT_STACK("a", "run", "run", "__libc_init", "_start_main", "_start");
    EXPECT_STACK("a", "run", "run", "_ZL16__real_libc_initPvPFvvE", "__libc_init", "_start_main");
    EXPECT_STACK("a", "run", "run", "_ZL15__pthread_startPv", "__start_thread", "__bionic_clone");
    EXPECT_STACK("a", "run", "run", "_ZL15__pthread_startPv.__uniq.678", "__start_thread");
}

Test(frames, stubs_in_compiled_java_are_not_java_frames)
{
    EXPECT_STACK("boot.oat", "J:a.b|J:a.c", "art_jni_trampoline", "a.b", "NterpTrampoline",
                 "BakerReadBarrierThunkField_r0_r1_2", "a.c");
    EXPECT_STACK("boot.oat", "art_jni_trampoline", "art_jni_trampoline");
}

Test(frames, code_that_several_java_methods_share_is_marked)
{
    EXPECT_STACK("base.odex", "J:[DEDUPED] ?.a|J:[DEDUPED] b.?|J:[DEDUPED]", "[DEDUPED] ?.a",
                 "[DEDUPED] b.?", "[DEDUPED]");
    EXPECT_STACK("base.odex", "J:a.b [DEDUPED]|J:a.c [DEDUPED]|J:a.d", "a.b [DEDUPED]",
                 "void a.c(int, long) [DEDUPED]", "void a.d(int, long)");
}

Test(frames, a_signal_trampoline_is_named_with_or_without_its_symbol)
{
    /* ret; nop; mov $15, %rax; syscall */
    static const char code[] = "\xc3\x90\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05";
    struct test_elf file = {.sections = {{".text", CODE_ADDRESS, code, sizeof(code), PT_LOAD}},
                            .symbols = {{"previous", CODE_ADDRESS, 2, false}}};
    uint64_t addresses[] = {CODE_ADDRESS + 1, CODE_ADDRESS};

    char *stripped = format_stack(create_test_module(&file), addresses, 2);
    file.symbols[1] = (struct test_symbol){"__restore_rt", CODE_ADDRESS + 2, 9, false};
    char *named = format_stack(create_test_module(&file), addresses, 2);
    cr_expect_str_eq(stripped, "[signal trampoline]|previous");
    cr_expect_str_eq(named, "__restore_rt|previous");
    free(stripped);
    free(named);
}
