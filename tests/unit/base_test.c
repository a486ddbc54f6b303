#include <jansson.h>

#include "base/hot_table.h"
#include "base/text.h"
#include "base/units.h"
#include "support.h"

Test(hot_table, agrees_with_an_array)
{
    enum {
        KEYS = 5000
    };

    for (uint64_t seed = 0; seed < 8; seed++) {
        uint64_t state = seed << 32, *values = must_calloc(KEYS, sizeof(*values));
        struct hot_table table = {0};
        bool agree = true;

        for (int step = 0; step < 100000; step++) {
            uint64_t index = random_below(&state, KEYS), key = (index + 1) << seed * 6;

            if (random_below(&state, 5) < 3) {
                uint64_t *value = hot_table_put(&table, key);

                agree &= *value == values[index];
                *value = values[index] = random_next(&state);
            } else {
                agree &= hot_table_take(&table, key) == values[index];
                values[index] = 0;
            }
            agree &= hot_table_get(&table, key) == values[index];
        }
        cr_assert(agree, "seed %d", (int)seed);
        hot_table_clear(&table);
        free(values);
    }
}

static void expect_escaped(const char *text, const char *expected)
{
    char *found = text_escape(text);

    cr_expect_str_eq(found, expected);
    free(found);
}

Test(text, escapes_what_steers_a_terminal_and_keeps_the_rest)
{
    expect_escaped("größe 内存", "größe 内存");
    expect_escaped("\033[2J\n", "\\x1b[2J\\x0a");
    expect_escaped("\xc2\x9b", "\\xc2\\x9b");
    expect_escaped("a\xe2\x80\xae\xe2\x80\xac", "a\\xe2\\x80\\xae\\xe2\\x80\\xac");
    expect_escaped("\xc0\x80\xe5\x86", "\\xc0\\x80\\xe5\\x86");
}

Test(text, any_bytes_become_utf8_that_jansson_accepts)
{
    uint64_t state = 0;

    for (int i = 0; i < 20000; i++) {
        char bytes[9] = "";
        uint64_t word = random_next(&state) | (random_next(&state) & 0x8080808080808080);

        memcpy(bytes, &word, sizeof(word));
        char *text = text_to_utf8(bytes);
        json_t *string = json_string(text);
        cr_assert(string);
        json_decref(string);
        free(text);
    }
}

Test(units, sizes_are_parsed_and_refused)
{
    uint64_t bytes;

    cr_expect(parse_size("12", &bytes) && bytes == 12);
    cr_expect(parse_size("4k", &bytes) && bytes == 4096);
    cr_expect(parse_size("3G", &bytes) && bytes == 3 * GIB);
    const char *wrong[] = {"", "-1", " 1", "1.5G", "1KK", "G", "99999999999999999G"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        cr_expect_not(parse_size(wrong[i], &bytes), "%s", wrong[i]);
}

#define EXPECT_LABEL(label, expected) cr_expect(!strcmp((label).text, expected))

Test(units, figures_are_formatted)
{
    EXPECT_LABEL(format_size(1023), "1023 B");
    EXPECT_LABEL(format_size(MIB - 1), "1.0 MiB");
    EXPECT_LABEL(format_size(UINT64_MAX), "16.0 EiB");
    EXPECT_LABEL(format_count(UINT64_MAX), "18,446,744,073,709,551,615");
    EXPECT_LABEL(format_duration(200 * NS_PER_SECOND), "3 min 20 s");
}
