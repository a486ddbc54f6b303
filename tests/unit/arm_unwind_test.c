#include "support.h"
#include "unwind/exidx.h"

#define TABLE 0x9000
#define EXTRA 0x8000
#define FUNCTION 0x1000
#define offset_31(to, from) (((uint32_t)(to) - (uint32_t)(from)) & 0x7fffffff)

/* One function, which is followed by one that cannot be unwound. */
static struct frame_rule *rule_of(uint32_t entry, const uint32_t *extra, size_t extra_count,
                                  uint32_t address)
{
    const uint32_t table[] = {offset_31(FUNCTION, TABLE), entry,
                              offset_31(FUNCTION + 0x100, TABLE + 8), 1};
    const struct exidx exidx = {
        (const uint8_t *)table,       sizeof(table), TABLE, (const uint8_t *)extra,
        extra_count * sizeof(*extra), EXTRA};

    return exidx_rule_at(&exidx, address);
}

/* Takes the rule over. As "r13+8 r4@-8 r14@-4". */
static void expect_rule(struct frame_rule *rule, const char *expected)
{
    char text[256] = "none";
    int length = rule ? sprintf(text, "r%u%+d", rule->base, rule->offset) : 0;

    for (size_t i = 0; rule && i < rule->saved_count; i++)
        length += sprintf(text + length, " r%u@%d", rule->saved[i].column, rule->saved[i].offset);
    cr_expect_str_eq(text, expected);
    frame_rule_free(rule);
}

Test(exidx, reads_each_form_of_entry)
{
    const uint32_t far = offset_31(EXTRA, TABLE + 4);

    expect_rule(rule_of(0x8002a8b0, NULL, 0, FUNCTION), "r13+20 r4@-8 r14@-4");
    expect_rule(rule_of(0x80978408, NULL, 0, FUNCTION + 0xff), "r7+8 r7@-8 r14@-4");
    expect_rule(rule_of(far, (uint32_t[]){0x8101b108, 0x8400b0b0}, 2, FUNCTION),
                "r13+8 r3@-8 r14@-4");
    expect_rule(rule_of(far, (uint32_t[]){0x1234, 0x01b281 << 8 | 0x01, 0xc981a8b0}, 3, FUNCTION),
                "r13+1056 r4@-8 r14@-4");
}

Test(exidx, says_nothing_where_the_table_does_not)
{
    const uint32_t far = offset_31(EXTRA, TABLE + 4);

    expect_rule(rule_of(0x80a8b0b0, NULL, 0, FUNCTION - 1), "none");
    expect_rule(rule_of(0x80a8b0b0, NULL, 0, FUNCTION + 0x100), "none");
    expect_rule(rule_of(0x808000b0, NULL, 0, FUNCTION), "none");
    expect_rule(rule_of(far, (uint32_t[]){0x8102b108, 0x8400b0b0}, 2, FUNCTION), "none");
    expect_rule(rule_of(far, NULL, 0, FUNCTION), "none");
}

Test(exidx, any_entry_gives_a_sound_rule_or_none)
{
    for (uint64_t seed = 0; seed < 20000; seed++) {
        uint64_t state = seed << 32;
        uint32_t extra[4];

        for (size_t i = 0; i < COUNT_OF(extra); i++)
            extra[i] = (uint32_t)random_next(&state);
        extra[0] = (extra[0] & 0x0003ffff) | (0x80 + (uint32_t)random_below(&state, 3)) << 24;
        struct frame_rule *rule =
            rule_of(offset_31(EXTRA, TABLE + 4), extra, 1 + random_below(&state, 4), FUNCTION);

        if (rule && (rule->base >= ARM_REGISTERS || rule->saved_count > ARM_REGISTERS + 1))
            cr_assert_fail("seed %d", (int)seed);
        frame_rule_free(rule);
    }
}
