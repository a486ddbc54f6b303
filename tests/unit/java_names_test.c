#include <criterion/criterion.h>

#include "support.h"
#include "symbols/dex.h"

#define DEX_SIZE 0x120
#define INSTRUCTIONS 0xe0

static void put_words(uint8_t *at, const uint32_t *words, size_t count)
{
    memcpy(at, words, count * sizeof(*words));
}

/* One class with one method of 8 code units: line 7 from unit 0, and line 9 from unit 3. */
static uint8_t *small_dex(void)
{
    uint8_t *dex = must_calloc(DEX_SIZE, 1);

    put_words(dex + 0x38, (uint32_t[]){3, 0x70, 1, 0x7c}, 4);
    put_words(dex + 0x58, (uint32_t[]){1, 0x80, 1, 0x88}, 4);
    put_words(dex + 0x70, (uint32_t[]){0x100, 0x108, 0x110, 0, 0, 1}, 6);
    put_words(dex + 0x88 + 16, (uint32_t[]){2, 0, 0xb0}, 3);
    memcpy(dex + 0xb0, (uint8_t[]){0, 0, 1, 0, 0, 1, 0xd0, 1}, 8);
    memcpy(dex + 0xc0, (uint8_t[]){7, 0, 14, 14 + 3 * 15 + 2}, 4);
    put_words(dex + 0xd0 + 8, (uint32_t[]){0xc0, 8}, 2);
    memcpy(dex + 0x100, "\5La/B;\0\0\3run\0\0\0\0\6B.java", 24);
    return dex;
}

/* "method file:line" for the caller to free, or NULL. */
static char *describe(const uint8_t *bytes, uint64_t offset)
{
    struct dex *dex = dex_new(bytes, DEX_SIZE);
    struct dex_place place;
    char *text = dex_find(dex, offset, &place)
                     ? must_format("%s %s:%lu", place.method, place.file ?: "", place.line)
                     : NULL;

    free(place.method);
    free(place.file);
    dex_free(dex);
    return text;
}

Test(dex, an_offset_gives_its_method_and_line)
{
    static const char *const expected[] = {"a.B.run :0", "a.B.run B.java:7", "a.B.run B.java:7",
                                           "a.B.run B.java:9"};
    uint8_t *bytes = small_dex();

    for (size_t unit = 0; unit < COUNT_OF(expected); unit++) {
        char *found = describe(bytes, INSTRUCTIONS + 2 * unit);

        cr_expect_str_eq(found, expected[unit]);
        free(found);
    }
    cr_expect(!describe(bytes, INSTRUCTIONS - 1) && !describe(bytes, INSTRUCTIONS + 16));
    free(bytes);
}

Test(dex, a_method_without_debug_information_gives_its_dex_pc_and_no_file)
{
    uint8_t *bytes = small_dex();

    put_words(bytes + 0xd0 + 8, (uint32_t[]){0}, 1);
    char *found = describe(bytes, INSTRUCTIONS + 2 * 5);
    cr_expect_str_eq(found, "a.B.run :5");
    free(found);
    free(bytes);
}

Test(dex, damage_never_leads_outside_the_file)
{
    for (uint64_t seed = 1; seed <= 20000; seed++) {
        uint64_t state = seed;
        uint8_t *bytes = small_dex();

        for (uint64_t hits = 1 + random_below(&state, 6); hits; hits--)
            bytes[random_below(&state, DEX_SIZE)] = (uint8_t)random_next(&state);
        char *found = describe(bytes, INSTRUCTIONS + 8);
        cr_assert(!found || strlen(found) < (size_t)3 * DEX_SIZE, "seed %lu", seed);
        free(found);
        free(bytes);
    }
}
