#include <unistd.h>

#include "probes/guarded.h"
#include "support.h"

#define BASE 0x1000

struct placed {
    struct entry_site site;
    uint64_t offset;
    size_t returns;
    bool has_guarded_site, has_site_past_null_check, has_guarded_exits;
    struct entry_site guarded;
};

/* Places a probe on a function of one argument that is all of `code`. */
static struct placed place(enum arch arch, const void *code, size_t size, unsigned needs)
{
    struct module module = {.fd = memory_file(code, size), .debug_fd = -1, .arch = arch};
    struct elf_symbol function = {.address = BASE, .size = size};

    elf_version(EV_CURRENT);
    arrput(module.code_segments, ((GElf_Phdr){.p_vaddr = BASE, .p_filesz = size}));
    struct placer *placer = placer_new(&module);
    struct function_shape shape = placer_explore(placer, &function);
    struct placed placed = {.site = placer_entry_site(placer, &function, &shape, 1, needs),
                            .returns = arrlenu(shape.returns)};
    struct entry_site *exits = guarded_exit_sites(placer, &function, &shape);

    struct site_requirements requirements = {.argument_mask = 1, .may_skip_null_check = true};
    struct entry_site unused;

    placed.has_site_past_null_check =
        guarded_entry_site(placer, &function, &shape, requirements, &unused);
    requirements.may_skip_null_check = false;
    placed.has_guarded_site =
        guarded_entry_site(placer, &function, &shape, requirements, &placed.guarded);
    placed.has_guarded_exits = exits;
    arrfree(exits);
    placed.offset = placed.site.address - BASE;
    function_shape_free(&shape);
    placer_free(placer);
    arrfree(module.code_segments);
    close(module.fd);
    return placed;
}

#define X86(arch, code, needs) place(arch, code, sizeof(code) - 1, needs)
#define ARM64(needs, ...) \
    place(ARCH_ARM64, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}), needs)

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define TEST_RDI "\x48\x85\xff"
#define JE_NEXT "\x74\x00"
#define PUSH_RBX "\x53"
#define SUB_RSP_24 "\x48\x83\xec\x18"
#define MOV_RDI_TO_RSI "\x48\x89\xfe"
#define MOV_RDI_TO_RAX "\x48\x89\xf8"
#define XOR_EDI "\x31\xff"
#define RET "\xc3"

Test(placement, x86_goes_to_the_first_emulated_instruction)
{
    struct placed placed = X86(ARCH_X86_64, TEST_RDI JE_NEXT RET, 0);

    cr_expect(placed.offset == 3 && placed.site.emulated && placed.site.frame_size == 8);
    cr_expect_eq(X86(ARCH_X86_64, ENDBR64 PUSH_RBX RET, SITE_RETURN_ADDRESS).offset, 4);
}

Test(placement, x86_return_probes_stay_where_the_stack_is_as_at_entry)
{
    struct placed placed = X86(ARCH_X86_64, SUB_RSP_24 JE_NEXT RET, 0);

    cr_expect(placed.offset == 4 && placed.site.frame_size == 32);
    placed = X86(ARCH_X86_64, SUB_RSP_24 JE_NEXT RET, SITE_RETURN_ADDRESS);
    cr_expect(placed.offset == 0 && !placed.site.emulated);
}

Test(placement, x86_follows_an_argument_and_never_loses_it)
{
    struct placed placed =
        X86(ARCH_X86_64, MOV_RDI_TO_RSI XOR_EDI JE_NEXT RET, SITE_FIRST_ARGUMENT_OR_SHIFTED);

    cr_expect(placed.offset == 5 && placed.site.arguments[0] == abi_of(ARCH_X86_64)->arguments[1]);
    cr_expect_eq(X86(ARCH_X86_64, MOV_RDI_TO_RAX XOR_EDI JE_NEXT RET, 0).site.arguments[0], 0);
    cr_expect_eq(
        X86(ARCH_X86_64, MOV_RDI_TO_RAX XOR_EDI JE_NEXT RET, SITE_FIRST_ARGUMENT_OR_SHIFTED).offset,
        0);
    cr_expect_eq(X86(ARCH_X86_64, XOR_EDI JE_NEXT RET, 0).offset, 0);
}

Test(placement, x86_avoids_an_instruction_that_a_loop_comes_back_to)
{
    cr_expect_eq(X86(ARCH_X86_64, TEST_RDI PUSH_RBX "\x75\xfd" RET, 0).offset, 0);
}

Test(placement, i386_keeps_a_released_pointer_where_bpf_reads_it)
{
    cr_expect_eq(X86(ARCH_I386, "\x83\xec\x0c" PUSH_RBX RET, 0).site.frame_size, 16);
    cr_expect_eq(X86(ARCH_I386, "\x83\xec\x0c" PUSH_RBX RET, SITE_FIRST_ARGUMENT_OR_SHIFTED).offset,
                 0);
}

Test(placement, only_a_ret_that_can_be_reached_is_found)
{
    /* je over one ret to another; then a mov whose operand is made of ret bytes, and a jump. */
    cr_expect_eq(X86(ARCH_X86_64, "\x74\x01" RET RET RET, 0).returns, 2);
    cr_expect_eq(X86(ARCH_X86_64, "\xb8\xc3\xc3\xc3\xc3\xff\xe0" RET, 0).returns, 0);
}

#define PACIASP 0xd503233f
#define BTI_C 0xd503245f
#define PUSH_FP_LR_32 0xa9be7bfd
#define MOV_SP_TO_FP 0x910003fd
#define MOV_X0_TO_X19 0xaa0003f3
#define MOV_0_TO_X0 0xd2800000
#define ADRP_X8 0x90000008
#define CBZ_X0_NEXT 0xb4000020
#define RET_64 0xd65f03c0

Test(placement, arm64_passes_a_prologue_unless_it_is_for_a_return_probe)
{
    struct placed placed = ARM64(0, PACIASP, PUSH_FP_LR_32, MOV_SP_TO_FP, ADRP_X8, RET_64);

    cr_expect(placed.offset == 12 && placed.site.frame_size == 32 && placed.returns == 1);
    cr_expect_eq(ARM64(SITE_RETURN_ADDRESS, PACIASP, ADRP_X8, RET_64).offset, 0);
    cr_expect_eq(ARM64(SITE_RETURN_ADDRESS, BTI_C, CBZ_X0_NEXT, RET_64).offset, 4);
    cr_expect_eq(ARM64(0, MOV_X0_TO_X19, MOV_0_TO_X0, ADRP_X8, RET_64).site.arguments[0], 19);
}

Test(placement, nothing_is_placed_in_32_bit_arm_code)
{
    cr_expect_null(placer_new(&(struct module){.arch = ARCH_ARM}));
}

Test(placement, any_bytes_give_a_site_inside_them)
{
    static const enum arch archs[] = {ARCH_X86_64, ARCH_I386, ARCH_ARM64};
    uint64_t state = 0, code[8];

    for (size_t round = 0; round < 1500; round++) {
        for (size_t i = 0; i < COUNT_OF(code); i++)
            code[i] = random_next(&state);
        cr_assert(place(archs[round % 3], code, sizeof(code), 0).offset < sizeof(code));
    }
}

#define TWELVE_BYTES SUB_RSP_24 SUB_RSP_24 SUB_RSP_24

Test(placement, guarded_probes_stay_out_of_the_bytes_that_a_hook_copies)
{
    struct placed placed = X86(ARCH_X86_64, PUSH_RBX TWELVE_BYTES PUSH_RBX PUSH_RBX RET, 0);

    cr_expect(placed.has_guarded_site && placed.has_guarded_exits);
    cr_expect(placed.guarded.address == BASE + 14 && placed.guarded.frame_size == 8 + 8 + 72 + 8);

    placed = X86(ARCH_X86_64, PUSH_RBX TWELVE_BYTES RET, 0);
    cr_expect(!placed.has_guarded_site && !placed.has_guarded_exits);
    cr_expect(!X86(ARCH_X86_64, XOR_EDI TWELVE_BYTES PUSH_RBX RET, 0).has_guarded_site);
}

Test(placement, guarded_probes_on_arm64_follow_the_argument_past_five_instructions)
{
    /* sub sp, sp, #32; mov x19, x0; mov x0, x1; two nops; ret */
    struct placed placed =
        ARM64(0, 0xd10083ff, 0xaa0003f3, 0xaa0103e0, 0xd503201f, 0xd503201f, 0xd65f03c0);

    cr_assert(placed.has_guarded_site && placed.has_guarded_exits);
    cr_expect(placed.guarded.address == BASE + 20 && placed.guarded.arguments[0] == 19 &&
              placed.guarded.frame_size == 32);
}

#define NOP_64 0xd503201f
#define STORE_X8_AT_X0 0xf9000008

Test(placement, guarded_probes_on_arm64_pass_the_loads_and_stores_of_a_destructor)
{
    /* str x8, [x0]; ldrb w9, [x0, #24]; ldr q0, [x1]; stur q0, [x0, #8]; ldar w8, [x0] */
    struct placed placed = ARM64(0, PUSH_FP_LR_32, STORE_X8_AT_X0, 0x39406009, 0x3dc00020,
                                 0x3c808000, 0x88dffc08, ADRP_X8, RET_64);

    cr_assert(placed.has_guarded_site);
    cr_expect(placed.guarded.address == BASE + 24 && placed.guarded.arguments[0] == 0);
}

Test(placement, guarded_probes_on_arm64_see_every_way_of_overwriting_the_argument)
{
    /* str x8, [x0], #16; ldp x8, x0, [x1]; ldadd w1, w0, [x2]; cas x0, x1, [x2]; fmov x0, d0 */
    static const uint32_t writers[] = {0xf8010408, 0xa9400028, 0xb8210040, 0xc8a07c41, 0x9e660000};

    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        struct placed placed = ARM64(0, writers[i], NOP_64, NOP_64, NOP_64, NOP_64, RET_64);

        cr_expect(!placed.has_guarded_site, "%x", writers[i]);
    }
}

Test(placement, guarded_probes_on_arm64_stay_out_of_an_exclusive_sequence)
{
    /* ldxr w8, [x0]; stxr w9, w8, [x0] */
    cr_expect(!ARM64(0, 0x885f7c08, NOP_64, NOP_64, NOP_64, NOP_64, NOP_64, 0x88097c08, RET_64)
                   .has_guarded_site);
}

Test(placement, an_early_return_is_skipped_only_where_it_is_a_null_check)
{
    /* cbz x8 to the ret */
    struct placed placed = ARM64(0, 0xb40000c8, NOP_64, NOP_64, NOP_64, NOP_64, ADRP_X8, RET_64);

    cr_expect(!placed.has_guarded_site && placed.has_site_past_null_check);
}
