/* Dex files that share data with others: those of a container, and CompactDex. */
#include <fcntl.h>
#include <unistd.h>

#include "support.h"
#include "symbols/dex.h"
#include "symbols/dex_copies.h"
#include "unwind/java_code.h"

/* Two headers with their tables, then each file's data. */
constexpr uint32_t MAIN_SIZE = 0x100;
constexpr uint32_t DATA_SIZE = 0x1200;
constexpr uint32_t IMAGE_SIZE = 2 * (MAIN_SIZE + DATA_SIZE);
/* Offsets in a file's data. */
constexpr uint32_t STRINGS = 0x10;
constexpr uint32_t CLASS_DATA = 0x40;
constexpr uint32_t DEBUG_INFO = 0x60;
constexpr uint32_t DEBUG_OFFSETS = 0x70;
constexpr uint32_t SHORT_CODE = 0x90;
constexpr uint32_t LONG_CODE = 0xc0;
/* CompactDex needs a preheader for this many code units. */
constexpr uint32_t LONG_UNIT_COUNT = 2050;

#define PUT_WORDS(at, ...) memcpy(at, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))

static uint8_t *put_offset_leb(uint8_t *at, uint32_t value)
{
    at[0] = (uint8_t)(value | 0x80);
    at[1] = (uint8_t)(value >> 7);
    return at + 2;
}

/* Class a.X, where X is `letter`. Its methods 0 and 1, both called "run", share the short code
 * item. Method 2 is called "big", and has line 7 from unit 0 and line 9 from unit 3. `table_offset`
 * and `data_offset` are what the file stores for the starts of `header` and `data`. */
static void write_class(uint8_t *header, uint8_t *data, uint32_t table_offset, uint32_t data_offset,
                        char letter)
{
    uint32_t strings = data_offset + STRINGS;
    uint8_t *class_data = data + CLASS_DATA;

    header[12] = (uint8_t)letter;
    PUT_WORDS(header + 0x38, 4, table_offset + 0x90, 1, table_offset + 0xa0);
    PUT_WORDS(header + 0x58, 3, table_offset + 0xa8, 1, table_offset + 0xc0);
    PUT_WORDS(header + 0x90, strings, strings + 8, strings + 16, strings + 24);
    PUT_WORDS(header + 0xa8, 0, 1, 0, 1, 0, 2);
    PUT_WORDS(header + 0xc0 + 16, 3, 0, data_offset + CLASS_DATA);
    memcpy(data + STRINGS, "\5La/?;\0\0\3run\0\0\0\0\3big\0\0\0\0\6B.java", 32);
    data[STRINGS + 4] = (uint8_t)letter;
    class_data[2] = 3;
    class_data += 4;
    for (uint8_t id = 0; id < 3; id++) {
        class_data[0] = id > 0;
        class_data =
            put_offset_leb(class_data + 2, data_offset + (id < 2 ? SHORT_CODE : LONG_CODE));
    }
    memcpy(data + DEBUG_INFO, (uint8_t[]){7, 0, 14, 14 + 3 * 15 + 2}, 4);
}

struct fixture {
    uint8_t *image;
    size_t headers[2];
    size_t short_code[2], long_code[2]; /* the instructions */
};

/* As in a vdex file, the data of both follows both headers. */
static struct fixture make_compact_files(void)
{
    struct fixture fixture = {.image = must_calloc(IMAGE_SIZE, 1)};

    for (uint32_t i = 0; i < 2; i++) {
        uint32_t own = i * DATA_SIZE;
        uint8_t *header = fixture.image + (size_t)i * MAIN_SIZE;
        uint8_t *data = fixture.image + 2UL * MAIN_SIZE + own;

        memcpy(header, "cdex001", 8);
        PUT_WORDS(header + 0x20, MAIN_SIZE, DEX_HEADER_SIZE);
        PUT_WORDS(header + 0x68, 2 * DATA_SIZE, (2 - i) * MAIN_SIZE, 0, own + DEBUG_OFFSETS, 8,
                  own + DEBUG_INFO - 5, own, own + DATA_SIZE);
        write_class(header, data, 0, own, (char)('A' + i));
        memcpy(data + DEBUG_OFFSETS, (uint8_t[]){0, 0b101, 2, 3}, 4);
        PUT_WORDS(data + SHORT_CODE, 4 << 5 << 16);
        PUT_WORDS(data + LONG_CODE - 4, 2048 << 16, ((LONG_UNIT_COUNT - 2048) << 5 | 1 << 4) << 16);
        fixture.headers[i] = (size_t)(header - fixture.image);
        fixture.short_code[i] = (size_t)(data - fixture.image) + SHORT_CODE + 4;
        fixture.long_code[i] = (size_t)(data - fixture.image) + LONG_CODE + 4;
    }
    return fixture;
}

/* The first file uses the strings of the second, as a container's files do. */
static struct fixture make_container(void)
{
    struct fixture fixture = {.image = must_calloc(IMAGE_SIZE, 1)};

    for (uint32_t i = 0; i < 2; i++) {
        uint32_t start = i * (MAIN_SIZE + DATA_SIZE);
        uint32_t own = start + MAIN_SIZE;
        uint8_t *header = fixture.image + start;

        memcpy(header, "dex\n041", 8);
        PUT_WORDS(header + 0x20, MAIN_SIZE + DATA_SIZE, 0x78);
        PUT_WORDS(header + 0x70, IMAGE_SIZE, start);
        write_class(header, fixture.image + own, start, own, (char)('A' + i));
        PUT_WORDS(fixture.image + own + SHORT_CODE + 8, 0, 4);
        PUT_WORDS(fixture.image + own + LONG_CODE + 8, own + DEBUG_INFO, LONG_UNIT_COUNT);
        fixture.headers[i] = start;
        fixture.short_code[i] = own + SHORT_CODE + 16;
        fixture.long_code[i] = own + LONG_CODE + 16;
    }
    PUT_WORDS(fixture.image + 0x90 + 8, IMAGE_SIZE - DATA_SIZE + STRINGS + 16);
    memset(fixture.image + MAIN_SIZE + STRINGS + 16, 0, 8);
    return fixture;
}

/* Names the dex pc as the unwinder and the namer do. `expected` is "method:line", or NULL. */
static void expect_method(const struct code_map *map, const uint8_t *dex_pc, const char *expected)
{
    const struct code_range *range = code_map_find(map, (uintptr_t)dex_pc);
    struct dex_place place;

    cr_assert_not_null(range);
    uint8_t *bytes = module_read_dex(range->module);
    struct dex *dex = dex_new(bytes, range->module->size);
    cr_assert_eq(dex_find(dex, (uintptr_t)dex_pc - range->bias, &place), expected != NULL);
    if (expected) {
        char *found = must_format("%s:%lu", place.method, place.line);

        cr_expect_str_eq(found, expected);
        free(found);
    }
    free(place.method);
    free(place.file);
    dex_free(dex);
    free(bytes);
}

/* Lists both files for debuggers as ART does, in this process. */
static void check_both_files(struct fixture fixture)
{
    uintptr_t image = (uintptr_t)fixture.image;
    uintptr_t second_entry[5] = {0, 0, image + fixture.headers[1]};
    uintptr_t first_entry[5] = {(uintptr_t)second_entry, 0, image + fixture.headers[0]};
    uintptr_t descriptor[6] = {1, 0, (uintptr_t)first_entry};
    struct module_set held = {0};
    struct java_source source = {module_registry_new(),
                                 &held,
                                 abi_of(ARCH_X86_64),
                                 open("/proc/self/mem", O_RDONLY | O_CLOEXEC),
                                 -1,
                                 getpid()};
    struct java_code java = {.lists[JAVA_DEX_LIST].descriptor = (uintptr_t)descriptor};
    struct code_map map = {0};
    const uint8_t *last = fixture.image + fixture.long_code[1] + 2UL * LONG_UNIT_COUNT - 2;

    cr_assert(java_code_refresh(&java, &source, &map));
    expect_method(&map, fixture.image + fixture.long_code[0] + 2, "a.A.big:7");
    expect_method(&map, fixture.image + fixture.long_code[1] + 2, "a.B.big:7");
    expect_method(&map, last, "a.B.big:9");
    expect_method(&map, last + 2, NULL);
    expect_method(&map, fixture.image + fixture.short_code[0] + 2, "a.A.run [DEDUPED]:0");
    code_map_clear(&map);
    java_code_clear(&java);
    module_set_clear(&held);
    module_registry_free(source.modules);
    close(source.memory_fd);
    free(fixture.image);
}

Test(shared_dex, each_compact_dex_file_of_a_vdex_names_its_own_methods)
{
    check_both_files(make_compact_files());
}

Test(shared_dex, each_file_of_a_container_names_its_own_methods)
{
    check_both_files(make_container());
}

static void check_shared_copy(struct fixture fixture)
{
    int fd = memory_file(fixture.image, IMAGE_SIZE);
    struct dex_copies copies = {0};
    const uint8_t *bytes[2];

    for (size_t i = 0; i < COUNT_OF(bytes); i++) {
        const uint8_t *header = fixture.image + fixture.headers[i];
        struct module *module =
            module_of_dex_file(dup(fd), "base.vdex", fixture.headers[i], dex_size(header));

        bytes[i] = dex_copies_read(&copies, module);
        cr_assert_not_null(bytes[i]);
        cr_expect_arr_eq(bytes[i], header, module->size);
        module_free(module);
    }
    cr_expect_eq(bytes[1] - fixture.headers[1], bytes[0] - fixture.headers[0]);
    dex_copies_free(&copies);
    close(fd);
    free(fixture.image);
}

Test(shared_dex, the_files_of_a_vdex_share_one_copy_in_memory)
{
    check_shared_copy(make_compact_files());
}

Test(shared_dex, damage_never_leads_outside_the_file)
{
    for (uint64_t seed = 1; seed <= 5000; seed++) {
        uint64_t state = seed;
        struct fixture fixture = seed % 2 ? make_compact_files() : make_container();
        uint8_t *header = fixture.image + fixture.headers[1];
        struct dex_place place;

        for (uint64_t hits = 1 + random_below(&state, 6); hits; hits--) {
            uint8_t *damaged = hits % 2 ? header : fixture.image + IMAGE_SIZE - DATA_SIZE;

            damaged[random_below(&state, MAIN_SIZE)] = (uint8_t)random_next(&state);
        }
        struct dex_range code = dex_get_code_range(header);
        cr_assert(code.start <= code.end && code.end <= dex_size(header), "seed %lu", seed);
        struct dex *dex = dex_new(header, IMAGE_SIZE - fixture.headers[1]);
        dex_find(dex, fixture.long_code[1] - fixture.headers[1] + 8, &place);
        free(place.method);
        free(place.file);
        dex_free(dex);
        free(fixture.image);
    }
}
