/* Compares the arm64 decoder with Capstone, on random words. */
#include "probes/instruction.h"
#include "support.h"

constexpr uint64_t ADDRESS = 0x10000000;

static uint32_t get_register_bit(arm64_reg name)
{
    if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28)
        return 1U << (name - ARM64_REG_X0);
    if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30)
        return 1U << (name - ARM64_REG_W0);
    if (name == ARM64_REG_X29)
        return 1U << 29;
    return name == ARM64_REG_X30 ? 1U << 30 : 0;
}

/* Capstone's access flags have gaps, so this goes by the mnemonic and the operands' order. */
static uint32_t get_expected_writes(const cs_insn *decoded)
{
    static const char *const readers[] = {"st", "cmp", "cmn", "tst", "ccm", "prf"};
    const cs_arm64 *detail = &decoded->detail->arm64;
    size_t destination_count = 1;
    uint32_t mask = 0;

    if (!strncmp(decoded->mnemonic, "ldp", 3) || !strcmp(decoded->mnemonic, "ldnp"))
        destination_count = 2;
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        if (!strncmp(decoded->mnemonic, readers[i], strlen(readers[i])))
            destination_count = 0;
    }
    for (size_t i = 0; i < detail->op_count; i++) {
        const cs_arm64_op *operand = &detail->operands[i];

        if (operand->type == ARM64_OP_REG && i < destination_count)
            mask |= get_register_bit(operand->reg);
        if (operand->type == ARM64_OP_MEM && detail->writeback)
            mask |= get_register_bit(operand->mem.base);
    }
    return mask;
}

static void compare_with_capstone(uint32_t word, const cs_insn *decoded)
{
    struct instruction instruction = decode_arm64(word, ADDRESS);
    const cs_arm64 *detail = &decoded->detail->arm64;
    uint32_t writes = instruction.also_writes;

    if (instruction.writes != NO_REGISTER)
        writes |= 1U << instruction.writes;
    if (instruction.target)
        cr_assert_eq(instruction.target, (uint64_t)detail->operands[detail->op_count - 1].imm,
                     "%08x", word);
    if (instruction.understood)
        cr_assert_eq(writes, get_expected_writes(decoded), "%08x: %s %s", word, decoded->mnemonic,
                     decoded->op_str);
}

Test(instruction_arm64, written_registers_and_branch_targets_agree_with_capstone)
{
    uint64_t state = 1;
    size_t understood_count = 0;
    csh capstone;

    cr_assert(!cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &capstone));
    cs_option(capstone, CS_OPT_DETAIL, CS_OPT_ON);
    cs_insn *decoded = cs_malloc(capstone);
    for (size_t round = 0; round < 200000; round++) {
        uint32_t word = (uint32_t)random_next(&state);
        const uint8_t *bytes = (const uint8_t *)&word;
        size_t size = sizeof(word);
        uint64_t address = ADDRESS;

        if (!cs_disasm_iter(capstone, &bytes, &size, &address, decoded))
            continue;
        compare_with_capstone(word, decoded);
        understood_count += decode_arm64(word, ADDRESS).understood;
    }
    cr_expect_gt(understood_count, 40000);
    cs_free(decoded, 1);
    cs_close(&capstone);
}

Test(instruction_arm64, changes_of_the_stack_pointer_are_exact)
{
    static const struct {
        uint32_t word;
        int32_t sp_change;
    } cases[] = {
        {0xd14007ff, -4096}, /* sub sp, sp, #1, lsl #12 */
        {0x910083ff, 32},    /* add sp, sp, #32 */
        {0xf81f0ffe, -16},   /* str x30, [sp, #-16]! */
        {0x6dbd23e9, -48},   /* stp d9, d8, [sp, #-48]! */
        {0xadbe07e0, -64},   /* stp q0, q1, [sp, #-64]! */
        {0xa8c27bfd, 32},    /* ldp x29, x30, [sp], #32 */
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct instruction instruction = decode_arm64(cases[i].word, ADDRESS);

        cr_expect(instruction.understood && instruction.sp_change == cases[i].sp_change, "%08x",
                  cases[i].word);
    }
    /* and sp, x9, #-64; mov sp, x29; sub sp, sp, x9 */
    cr_expect(!decode_arm64(0x927ae53f, ADDRESS).understood);
    cr_expect(!decode_arm64(0x910003bf, ADDRESS).understood);
    cr_expect(!decode_arm64(0xcb2963ff, ADDRESS).understood);
}

Test(instruction_arm64, instructions_that_the_kernel_cannot_step_are_refused)
{
    /* autiasp; autibsp; retaa; bc.eq; ldxr x0, [x1]; ldr x0, a literal; svc #0 */
    static const uint32_t refused[] = {0xd50323bf, 0xd50323ff, 0xd65f0bff, 0x54000050,
                                       0xc85f7c20, 0x58000040, 0xd4000001};
    /* paciasp; bti c; ret; b.eq; ldar x0, [x1] */
    static const uint32_t accepted[] = {0xd503233f, 0xd503245f, 0xd65f03c0, 0x54000040, 0xc8dffc20};

    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        struct instruction instruction = decode_arm64(refused[i], ADDRESS);

        cr_expect(instruction.refused && !instruction.emulated, "%08x", refused[i]);
    }
    for (size_t i = 0; i < COUNT_OF(accepted); i++)
        cr_expect(!decode_arm64(accepted[i], ADDRESS).refused, "%08x", accepted[i]);
}
