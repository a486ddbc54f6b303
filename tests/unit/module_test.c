#include <sys/param.h>
#include <unistd.h>

#include "elf_writer.h"
#include "probes/plans.h"
#include "support.h"
#include "symbols/load_bias.h"
#include "unwind/code_map.h"
#include "unwind/sources.h"

#define INTERPRETER {.name = ".interp", .bytes = "/linker", .size = 8, .segment_type = PT_INTERP}
/* xor %eax,%eax; ret; ret */
#define CODE {".text", 0x1000, "\x31\xc0\xc3\xc3", 4, PT_LOAD}
#define ALLOCATOR                 \
    {"malloc", 0x1000, 3, false}, \
    {                             \
        "free", 0x1003, 1, false  \
    }
#define BIONIC_HOOK {"rtld_db_dlactivity", 0x1003, 1, false}

Test(module, tells_loaders_libraries_and_programs_apart)
{
    static const struct {
        struct test_elf file;
        bool is_library, is_loader;
    } cases[] = {
        {{"Android 8.0's linker", .symbols = {BIONIC_HOOK}}, true, true},
        {{"Android 6's 32-bit linker", EM_ARM, .sections = {INTERPRETER}, .symbols = {BIONIC_HOOK}},
         true,
         true},
        {{"glibc's loader", .symbols = {{.name = "_dl_debug_state"}}, .dynamic_tags = {DT_SONAME}},
         true,
         true},
        {{"ldap.so, with no soname", .dynamic_tags = {DT_NEEDED}}, true, false},
        {{"glibc's libc", .sections = {INTERPRETER}, .dynamic_tags = {DT_SONAME}}, true, false},
        {{"a PIE", .sections = {INTERPRETER}, .dynamic_tags = {DT_NEEDED}}, false, false},
        {{"a static PIE", .symbols = {{.name = "_dl_debug_state"}}, .dynamic_tags = {DT_FLAGS_1}},
         false,
         false},
        {{"an old static PIE", .dynamic_tags = {DT_DEBUG}}, false, false},
        {{"a static program", .type = ET_EXEC}, false, false},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct module *module = create_test_module(&cases[i].file);

        cr_expect_eq(module->is_library, cases[i].is_library, "%s", module->path);
        cr_expect_eq(module->is_loader, cases[i].is_loader, "%s", module->path);
        module_free(module);
    }
}

static size_t count_plans(const struct test_elf *file)
{
    struct module *module = create_test_module(file);
    struct probe_plan **plans = probe_plans_new(module, true);
    size_t count = arrlenu(plans);

    array_for_each (plan, plans)
        probe_plan_free(*plan);
    arrfree(plans);
    module_free(module);
    return count;
}

Test(module, the_malloc_that_android_6s_linker_exports_is_not_probed)
{
    struct test_elf linker = {.sections = {CODE}, .symbols = {ALLOCATOR, BIONIC_HOOK}};
    struct test_elf musl = {.sections = {CODE},
                            .symbols = {ALLOCATOR, {.name = "_dl_debug_state"}}};

    cr_expect_eq(count_plans(&linker), 0);
    cr_expect_eq(count_plans(&musl), 1);
}

constexpr uint64_t TEST_PAGE_SIZE = 4096;

/* Segments that follow each other in the file, as lld packs them, with gaps in memory. */
static struct test_elf generate_layout(uint64_t *state)
{
    struct test_elf file = {0};
    uint64_t offset = 0;
    uint64_t page = 0;

    for (size_t i = 0; i < 5; i++) {
        uint64_t size = 1 + random_below(state, random_below(state, 3) ? 600 : 9000);

        file.segments[i] = (GElf_Phdr){
            .p_type = PT_LOAD,
            .p_flags = random_below(state, 2) ? PF_R | PF_X : PF_R,
            .p_offset = offset,
            .p_vaddr = page * TEST_PAGE_SIZE + offset % TEST_PAGE_SIZE,
            .p_filesz = size,
        };
        page += howmany(offset % TEST_PAGE_SIZE + size, TEST_PAGE_SIZE) + random_below(state, 3);
        offset += size;
    }
    return file;
}

static struct map_entry map_segment(const GElf_Phdr *segment, uint64_t bias)
{
    uint64_t padding = segment->p_offset % TEST_PAGE_SIZE;

    return (struct map_entry){
        .start = bias + segment->p_vaddr - padding,
        .end = roundup(bias + segment->p_vaddr + segment->p_filesz, TEST_PAGE_SIZE),
        .offset = segment->p_offset - padding,
        .inode = 1,
        .name = "",
    };
}

Test(module, each_code_segment_gets_the_bias_that_the_library_was_loaded_with)
{
    constexpr uint64_t expected_bias = 0x70000000;

    for (uint64_t seed = 0; seed < 500; seed++) {
        uint64_t state = seed << 32;
        struct test_elf file = generate_layout(&state);
        struct module *module = create_test_module(&file);
        struct code_map code = {0};
        struct maps maps = {0};

        array_for_each (segment, module->load_segments)
            maps_append(&maps, map_segment(segment, expected_bias));
        array_for_each (segment, module->code_segments) {
            struct map_entry mapping = map_segment(segment, expected_bias);
            struct code_range range = {
                .start = mapping.start, .end = mapping.end, .module = module};
            uint64_t bias = 0;

            /* As the kernel reports the mappings, one after the other. */
            code_map_choose_bias(&code, module, mapping.start, mapping.end - mapping.start,
                                 mapping.offset, &range.bias);
            code_map_add(&code, range);
            cr_assert_eq(range.bias, expected_bias, "seed %d", (int)seed);
            /* As a reading of all the maps has them. */
            cr_assert(narrow_to_code_segment(module, &maps, &mapping), "seed %d", (int)seed);
            module_load_bias(module, mapping.start, mapping.end - mapping.start, mapping.offset,
                             &bias);
            cr_assert_eq(bias, expected_bias, "seed %d", (int)seed);
        }
        code_map_clear(&code);
        maps_free(&maps);
        module_free(module);
    }
}

Test(module, compiled_java_is_not_planned_for)
{
    cr_expect_eq(
        count_plans(&(struct test_elf){"base.odex", .sections = {CODE}, .symbols = {ALLOCATOR}}),
        0);
}

static struct module *create_jit_image(void)
{
    int fd = write_test_elf(&(struct test_elf){0});
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    uint8_t *image = must_realloc(NULL, size);

    cr_assert_eq(pread(fd, image, size, 0), (ssize_t)size);
    close(fd);
    return module_of_image(image, size, "[jit]", false);
}

Test(module, a_replaced_jit_image_is_released_unless_a_frame_refers_to_it)
{
    struct module *images[] = {create_jit_image(), create_jit_image(), create_jit_image()};
    struct module_set held = {0};
    struct code_map code = {0};

    for (size_t i = 0; i < COUNT_OF(images); i++) {
        module_set_keep(&held, module_hold(images[i]));
        code_map_add(&code,
                     (struct code_range){.start = 0x1000, .end = 0x1100, .module = images[i]});
    }
    frame_rule_free(find_frame_rule(images[1], 0x1000, false));
    cr_expect(code_map_release_replaced_images(&code, &held));
    cr_expect_eq(images[0]->users, 0);
    cr_expect_eq(images[1]->users, 1);
    cr_expect_eq(images[2]->users, 1);
    cr_expect_not(code_map_release_replaced_images(&code, &held));
    code_map_clear(&code);
    module_set_clear(&held);
    for (size_t i = 0; i < COUNT_OF(images); i++)
        module_free(images[i]);
}
