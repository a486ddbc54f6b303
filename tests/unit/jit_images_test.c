/* A stand-in for the list of JIT code that ART keeps for debuggers, read from our own memory. */
#include <fcntl.h>
#include <unistd.h>

#include "elf_writer.h"
#include "support.h"
#include "unwind/java_code.h"
#include "unwind/sources.h"

constexpr uint64_t METHOD_ADDRESS = 0x1000;

struct fake_runtime {
    struct {
        uint64_t version_and_action, changed_entry, first_entry;
        char magic[8];
        uint64_t change_count, padding;
    } descriptor;
    struct {
        uint64_t next, previous, image, size, timestamp;
    } entry;
    uint8_t image[2048];
};

/* Replaces the list's only entry with an image that describes one method. */
static void publish_method(struct fake_runtime *runtime, const char *name)
{
    int fd = write_test_elf(&(struct test_elf){.symbols = {{name, METHOD_ADDRESS, 64, false}}});

    runtime->entry.size = (uint64_t)pread(fd, runtime->image, sizeof(runtime->image), 0);
    runtime->entry.image = (uintptr_t)runtime->image;
    runtime->entry.timestamp = ++runtime->descriptor.change_count;
    runtime->descriptor.first_entry = (uintptr_t)&runtime->entry;
    close(fd);
}

Test(jit_images, repacking_a_hot_method_keeps_one_image_and_another_method_replaces_it)
{
    struct fake_runtime runtime = {.descriptor.magic = "Android"};
    struct java_code java = {.lists[JAVA_JIT_LIST].descriptor = (uintptr_t)&runtime.descriptor};
    struct module_set held = {0};
    struct code_map code = {0};
    struct java_source source = {
        .modules = module_registry_new(),
        .held = &held,
        .abi = abi_of(ARCH_X86_64),
        .memory_fd = open("/proc/self/mem", O_RDONLY),
    };

    for (int round = 0; round <= 100; round++) {
        publish_method(&runtime, round < 100 ? "Main.hot" : "Main.other");
        cr_assert(java_code_refresh(&java, &source, &code));
        const struct code_range *range = code_map_find(&code, METHOD_ADDRESS);
        cr_assert(range);
        frame_rule_free(find_frame_rule(range->module, METHOD_ADDRESS, false));
        code_map_release_replaced_images(&code, &held);
        module_registry_free_jit_images(source.modules);
        cr_assert_eq(hmlen(held.held), round < 100 ? 1 : 2, "round %d", round);
    }
    close(source.memory_fd);
    java_code_clear(&java);
    code_map_clear(&code);
    module_set_clear(&held);
    module_registry_free(source.modules);
}
