#include <inttypes.h>
#include <sys/mman.h>

#include "space/cause.h"
#include "space/region_names.h"
#include "support.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

Test(regions, names_of_vendors)
{
    static const struct {
        const char *name;
        enum region region;
        const char *label;
    } cases[] = {
        {"/dev/mali0", REGION_GRAPHICS, "/dev/mali0"},
        {"/dev/pvrsrvkm", REGION_GRAPHICS, "/dev/pvrsrvkm"},
        {"/dev/dri/renderD128", REGION_GRAPHICS, "/dev/dri/renderD128"},
        {"/dev/galcore", REGION_GRAPHICS, "/dev/galcore"},
        {"/dmabuf (deleted)", REGION_GRAPHICS, "dma-buf"},
        {"/dmabuf:4242-wallpaper.art", REGION_GRAPHICS, "dma-buf"},
        {"anon_inode:dmabuf1234", REGION_GRAPHICS, "dma-buf"},
        {"/dev/ashmem/gralloc-12.3 (deleted)", REGION_GRAPHICS, "gralloc buffers"},
        {"/vendor/lib/hw/gralloc.board.so", REGION_CODE, "/vendor/lib/hw/gralloc.board.so"},
        {"/dev/ashmem/bitmap_4242_4243 (deleted)", REGION_BITMAPS, "bitmap"},
        {"/dev/ashmem/dalvik-data-code-cache_7_7 (deleted)", REGION_JIT_CACHE, "data-code-cache"},
        {"/dev/ashmem/dalvik-zygote space_7_7 (deleted)", REGION_JAVA_HEAP, "zygote space"},
        {"/dev/ashmem/buffer_12 (deleted)", REGION_ASHMEM, "buffer_12"},
        {"/dev/ashmem (deleted)", REGION_ASHMEM, "/dev/ashmem"},
        {"/data/data/com.dexample/a.db-shm", REGION_OTHER, "/data/data/com.dexample/a.db-shm"},
        {"[anon:partition_alloc]", REGION_NATIVE_HEAP, "partition_alloc"},
        {"[anon:/data/libold.so (compat loaded)]", REGION_CODE, "/data/libold.so"},
        {"[anon:stack_mte_ring:7]", REGION_THREAD_STACKS, "stack history of memory tagging"},
    };
    stbds_string_arena labels = {0};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct classification actual = classify_mapping_name(cases[i].name, &labels);

        cr_expect_eq(actual.region, cases[i].region, "%s", cases[i].name);
        cr_expect_str_eq(actual.label, cases[i].label);
    }
    stbds_strreset(&labels);
}

/* Builds a map from the lowest address upwards. */
struct map_builder {
    struct snapshot *snapshot;
    uint64_t address;
    bool has_anonymous_names;
};

/* Like the kernel, it merges adjacent nameless reservations if `can_merge` is set. */
static void add_mapping(struct map_builder *builder, uint64_t size, int protection,
                        const char *name, bool can_merge)
{
    struct maps *maps = &builder->snapshot->maps;
    struct map_entry entry = {.start = builder->address,
                              .end = builder->address + size,
                              .protection = protection,
                              .name = name};

    if (!size)
        return;
    builder->address = entry.end;
    if (!builder->has_anonymous_names && !strncmp(name, "[anon:", strlen("[anon:")))
        entry.name = "";
    if (can_merge && arrlast(maps->entries).end == entry.start &&
        !arrlast(maps->entries).protection && !*arrlast(maps->entries).name)
        arrlast(maps->entries).end = entry.end;
    else
        cr_assert(maps_append(maps, entry));
}

static struct map_builder begin_map(const char *linker, bool has_anonymous_names)
{
    struct map_builder builder = {snapshot_new(), 0x7000000000, has_anonymous_names};

    add_mapping(&builder, 4 * KIB, PROT_READ | PROT_EXEC, linker, false);
    builder.address += MIB;
    return builder;
}

static void add_shadow_call_stack(struct map_builder *builder, uint64_t size, uint64_t *state)
{
    uint64_t offset = -builder->address % size + random_below(state, 16 * MIB / size - 1) * size;

    add_mapping(builder, offset, PROT_NONE, "", true);
    add_mapping(builder, size, READ_WRITE, "", false);
    add_mapping(builder, 16 * MIB - offset - size, PROT_NONE, "", false);
}

static void add_thread(struct map_builder *builder, uint64_t shadow_stack_size, uint64_t *state)
{
    add_mapping(builder, 4 * KIB, PROT_NONE, "", false);
    add_mapping(builder, MIB, READ_WRITE, "[anon:stack_and_tls:7]", false);
    add_mapping(builder, 4 * KIB, PROT_NONE, "", false);
    builder->address += random_below(state, 2) * 4 * KIB;
    add_mapping(builder, 4 * KIB, PROT_NONE, "", false);
    add_mapping(builder, 32 * KIB, READ_WRITE, "[anon:thread signal stack]", false);
    for (uint64_t count = random_below(state, 3); count; count--)
        add_shadow_call_stack(builder, shadow_stack_size, state);
}

static struct breakdown finish_map(struct map_builder *builder)
{
    snapshot_finish(builder->snapshot);
    return breakdown_of(builder->snapshot->spans, false);
}

static enum cause get_cause(const struct snapshot *snapshot, const struct breakdown *breakdown)
{
    struct room room = room_of(snapshot->spans, &snapshot->limits, arrlenu(snapshot->spans));
    struct symptoms symptoms = {.assessment = risk_assess(&room, &DEFAULT_THRESHOLDS)};

    return likely_cause(&room, breakdown, &symptoms);
}

Test(regions, every_mapping_of_an_arm64_thread_counts_with_the_stacks)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct map_builder builder = begin_map("/system/bin/linker64", seed % 2);
        uint64_t state = seed << 32;

        for (int i = 0; i < 300; i++)
            add_thread(&builder, seed % 4 < 2 ? 8 * KIB : 16 * KIB, &state);
        builder.snapshot->limits.max_mappings = arrlenu(builder.snapshot->maps.entries);
        struct breakdown breakdown = finish_map(&builder);
        cr_assert_eq(breakdown.regions[REGION_OTHER].bytes, 0, "seed %" PRIu64, seed);
        cr_assert_str_eq(breakdown.parts[0].label, LABEL_SHADOW_CALL_STACKS);
        cr_assert_eq(get_cause(builder.snapshot, &breakdown), CAUSE_THREAD_LEAK);
        breakdown_free(&breakdown);
        snapshot_free(builder.snapshot);
    }
}

Test(regions, glibc_has_no_shadow_call_stacks)
{
    struct map_builder builder = begin_map("/usr/lib/ld-linux-aarch64.so.1", false);
    uint64_t state = 1;

    add_shadow_call_stack(&builder, 8 * KIB, &state);
    struct breakdown breakdown = finish_map(&builder);
    cr_expect_eq(breakdown.regions[REGION_OTHER].bytes, 16 * MIB);
    breakdown_free(&breakdown);
    snapshot_free(builder.snapshot);
}

/* Only every third size class is in use. */
static void add_scudo_reserve(struct map_builder *builder, const char *name, uint64_t *state)
{
    uint64_t base = builder->address;

    for (uint64_t index = 0; index < 33; index += 3) {
        uint64_t start = base + index * 256 * MIB + (1 + random_below(state, 16)) * 4 * KIB;

        add_mapping(builder, start - builder->address, PROT_NONE, name, false);
        add_mapping(builder, 256 * KIB, READ_WRITE, "[anon:scudo:primary]", false);
    }
    add_mapping(builder, base + 33 * 256 * MIB - builder->address, PROT_NONE, name, false);
}

Test(regions, scudo_reserve_is_native_heap_and_no_cause_of_risk)
{
    for (uint64_t seed = 0; seed < 30; seed++) {
        struct map_builder builder = begin_map("/system/bin/linker64", seed % 3);
        uint64_t state = seed << 32;

        add_scudo_reserve(&builder, seed % 3 == 2 ? "[anon:scudo:primary_reserve]" : "", &state);
        add_mapping(&builder, 4 * GIB, READ_WRITE, "/dev/mali0", false);
        builder.snapshot->limits.rlimit = 13 * GIB;
        struct breakdown breakdown = finish_map(&builder);
        cr_assert_eq(breakdown.regions[REGION_NATIVE_HEAP].bytes, 33 * 256 * MIB, "seed %" PRIu64,
                     seed);
        cr_assert_eq(get_cause(builder.snapshot, &breakdown), CAUSE_GRAPHICS_LEAK);
        breakdown_free(&breakdown);
        snapshot_free(builder.snapshot);
    }
}

Test(regions, padding_between_segments_counts_as_code)
{
    struct map_builder builder = begin_map("/system/bin/linker64", true);

    add_mapping(&builder, 4 * KIB, PROT_READ | PROT_EXEC, "/system/lib64/libm.so", false);
    add_mapping(&builder, 12 * KIB, PROT_NONE, "", false);
    add_mapping(&builder, 4 * KIB, READ_WRITE, "/system/lib64/libm.so", false);
    arrlast(builder.snapshot->maps.entries).offset = 4 * KIB;
    struct breakdown breakdown = finish_map(&builder);
    cr_expect_eq(breakdown.regions[REGION_CODE].bytes, 24 * KIB);
    breakdown_free(&breakdown);
    snapshot_free(builder.snapshot);
}
