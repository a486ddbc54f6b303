#include <dwarf.h>

#include "support.h"
#include "unwind/expression.h"
#include "unwind/unwinder.h"

Test(code_map, agrees_with_a_map_of_every_page)
{
    enum {
        PAGES = 64
    };

    for (uint64_t seed = 0; seed < 200; seed++) {
        uint64_t state = seed << 32, bias_of_page[PAGES] = {0};
        struct code_map map = {0};
        bool agree = true;

        for (uint64_t bias = 1; bias < 30; bias++) {
            uint64_t start = random_below(&state, PAGES);
            uint64_t end = start + 1 + random_below(&state, PAGES - start) / 2;

            code_map_add(&map, (struct code_range){start, end, bias, NULL});
            for (uint64_t page = 0; page < PAGES; page++) {
                const struct code_range *range = code_map_find(&map, page);

                if (page >= start && page < end)
                    bias_of_page[page] = bias;
                agree &= (range ? range->bias : 0) == bias_of_page[page];
            }
        }
        cr_assert(agree, "seed %d", (int)seed);
        code_map_clear(&map);
    }
}

Test(expression, computes_the_frame_of_a_plt_entry)
{
    Dwarf_Op ops[] = {
        {.atom = DW_OP_breg7, .number = 8},
        {.atom = DW_OP_breg16},
        {.atom = DW_OP_lit15},
        {.atom = DW_OP_and},
        {.atom = DW_OP_lit11},
        {.atom = DW_OP_ge},
        {.atom = DW_OP_lit3},
        {.atom = DW_OP_shl},
        {.atom = DW_OP_plus},
    };
    struct registers registers = {.arch = ARCH_X86_64, .value = {[7] = 1000, [16] = 0x10c}};
    uint64_t result;

    cr_assert(expression_evaluate((struct expression){ops, COUNT_OF(ops)}, &registers,
                                  &(struct stack_copy){0}, 0, &result));
    cr_expect_eq(result, 1016);
}

Test(expression, random_programs_stay_inside_the_stack_copy)
{
    uint8_t *bytes = must_calloc(64, 1);
    struct registers registers = {.arch = ARCH_I386};
    uint64_t state = 0, result;
    size_t succeeded = 0;

    for (int round = 0; round < 100000; round++) {
        struct stack_copy stack = {.size = 64, .bytes = bytes};
        Dwarf_Op ops[6];

        for (size_t i = 0; i < COUNT_OF(ops); i++)
            ops[i] =
                (Dwarf_Op){(uint8_t)random_below(&state, 0xa0), random_below(&state, 80), 0, 0};
        succeeded += expression_locate((struct expression){ops, 1 + random_below(&state, 6)},
                                       &registers, &stack, 0, &result);
    }
    cr_expect(succeeded > 1000);
    free(bytes);
}

/* Two arm64 frame records: the first holds a signed return address, the second a trampoline. */
Test(unwinder, strips_signatures_and_restores_probed_return_addresses)
{
    const uint64_t words[] = {0x8010, 0x002d5a0000001204, 0, 0x7ffffff000};
    const struct return_point hidden = {0x8020, 0x1304};
    struct stack_table *stacks = stack_table_new(100);
    struct unwinder *unwinder = unwinder_new(stacks);
    struct code_map code = {0};
    struct backtrace backtrace;
    struct unwind_job job = {
        .registers = {ARCH_ARM64, 0x1100, {[29] = 0x8000, [31] = 0x8000}, false},
        .stack = {0x8000, sizeof(words), (const uint8_t *)words, false},
        .hidden_returns = &hidden,
        .hidden_count = 1,
        .max_depth = MAX_FRAMES,
    };

    code_map_add(&code, (struct code_range){.start = 0x1000, .end = 0x2000});
    unwind(unwinder, &code, &job, &backtrace);
    cr_assert(backtrace.depth == 3 && !backtrace.complete);
    cr_expect_eq(stack_table_frame(stacks, backtrace.frames[1])->address, 0x1203);
    cr_expect_eq(stack_table_frame(stacks, backtrace.frames[2])->address, 0x1303);
    code_map_clear(&code);
    unwinder_free(unwinder);
    stack_table_free(stacks);
}
