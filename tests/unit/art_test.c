#include "art/bitmap_layout.h"
#include "art/out_of_memory.h"
#include "art/throttle.h"
#include "base/units.h"
#include "support.h"

#define OBJECT_FAILED "Failed to allocate a 8000012 byte allocation with 100 free bytes and "

Test(out_of_memory, verdicts_follow_the_message_and_the_room)
{
    static const struct {
        const char *message;
        enum oom_verdict with_room, without;
    } cases[] = {
        {OBJECT_FAILED "3201KB until OOM", OOM_HEAP_LIMIT, OOM_HEAP_LIMIT},
        {OBJECT_FAILED "200MB until OOM", OOM_HEAP_LIMIT, OOM_ADDRESS_SPACE},
        {"pthread_create (1040KB stack) failed: Try again", OOM_THREADS, OOM_ADDRESS_SPACE},
        {"Could not allocate JNI Env: ashmem_create_region failed: Too many open files",
         OOM_FILE_DESCRIPTORS, OOM_FILE_DESCRIPTORS},
        {"Could not allocate JNI Env", OOM_UNKNOWN, OOM_ADDRESS_SPACE},
        {"", OOM_UNKNOWN, OOM_UNKNOWN},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        cr_expect_eq(oom_verdict_of(cases[i].message, true), cases[i].with_room, "case %zu", i);
        cr_expect_eq(oom_verdict_of(cases[i].message, false), cases[i].without, "case %zu", i);
    }
    cr_expect_eq(oom_size_of(cases[2].message), 1040 * KIB);
}

static enum throttle_state after(struct throttle *throttle, int calls, uint64_t ns_apart)
{
    for (int i = 0; i < calls; i++)
        throttle_count(throttle, throttle->last_ns + ns_apart);
    return throttle->state;
}

Test(throttle, sheds_stacks_for_a_time_and_probes_for_good)
{
    struct throttle throttle = {0};

    cr_expect_eq(after(&throttle, 2 * JNI_TABLE_SIZE, 0), THROTTLE_FULL);
    cr_expect_eq(after(&throttle, 200000, 0), THROTTLE_NO_STACKS);
    cr_expect_eq(after(&throttle, 1, 60 * NS_PER_SECOND), THROTTLE_FULL);
    cr_expect_eq(after(&throttle, 2000000, 60000), THROTTLE_FULL);
    cr_expect_eq(after(&throttle, 2000000, 20000), THROTTLE_NO_STACKS);
    cr_expect_eq(after(&throttle, 2000000, 1000), THROTTLE_OFF);
    cr_expect_eq(after(&throttle, 1, 3600 * NS_PER_SECOND), THROTTLE_OFF);
}

static struct bitmap_shape read_pixel_ref(enum arch arch, const uint32_t words[16])
{
    return shape_of_pixel_ref(&(struct runtime_call){
        .memory = (const uint8_t *)words, .memory_size = 64, .abi = abi_of(arch)});
}

Test(bitmap_layout, real_shapes_are_read_and_noise_is_not)
{
    for (uint64_t seed = 1; seed <= 2000; seed++) {
        uint64_t state = seed;
        uint32_t width = 1 + random_below(&state, 8000), height = 1 + random_below(&state, 8000);
        uint32_t row = width << random_below(&state, 4), noise[16];
        struct bitmap_shape narrow =
            read_pixel_ref(ARCH_I386, (uint32_t[16]){1, 1, width, height, 0x10000, row});
        struct bitmap_shape wide =
            read_pixel_ref(ARCH_ARM64, (uint32_t[16]){1, 0, 1, width, height, 0, 0x10000, 0, row});

        cr_assert(narrow.bytes == (uint64_t)row * height && wide.bytes == narrow.bytes, "seed %lu",
                  seed);
        for (size_t i = 0; i < COUNT_OF(noise); i++)
            noise[i] = (uint32_t)random_next(&state);
        cr_assert(!read_pixel_ref(ARCH_I386, noise).bytes &&
                      !read_pixel_ref(ARCH_X86_64, noise).bytes,
                  "seed %lu", seed);
    }
}
