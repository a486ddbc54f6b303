#include <unistd.h>

#include "probes/code_references.h"
#include "support.h"

constexpr uint64_t BASE = 0x10000;
constexpr uint64_t TARGET = 0x11000;
constexpr uint64_t GOT_ADDRESS = 0x20000;
constexpr size_t CODE_SIZE = 300 * 1024;

/* Expects one reference to TARGET, from `code`, which stands `offset` bytes into zeroes. */
static void expect_reference(enum arch arch, const void *code, size_t size, size_t offset,
                             enum reference_kind kind)
{
    uint8_t *segment = must_calloc(CODE_SIZE, 1);
    uint64_t *targets = NULL;
    struct code_reference *references = NULL;

    memcpy(segment + offset, code, size);
    struct module module = {.fd = memory_file(segment, CODE_SIZE), .arch = arch};
    arrput(module.code_segments, ((GElf_Phdr){.p_vaddr = BASE, .p_filesz = CODE_SIZE}));
    arrput(targets, TARGET);
    code_references_find(&(struct reference_query){&module, BASE, CODE_SIZE, GOT_ADDRESS, targets},
                         &references);
    cr_assert_eq(arrlen(references), 1, "code %02x at offset %zu", segment[offset], offset);
    cr_expect(references->source == BASE + offset && references->kind == kind);
    arrfree(references);
    arrfree(targets);
    arrfree(module.code_segments);
    close(module.fd);
    free(segment);
}

#define EXPECT(arch, type, kind, ...) \
    expect_reference(arch, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), 0, kind)

Test(code_references, x86_calls_jumps_and_addresses_are_found)
{
    /* jne; jmp through a GOT slot; lea rdi */
    EXPECT(ARCH_X86_64, uint8_t, REFERENCE_BRANCH, 0x0f, 0x85, 0xfa, 0x0f, 0, 0);
    EXPECT(ARCH_X86_64, uint8_t, REFERENCE_BRANCH, 0xff, 0x25, 0xfa, 0x0f, 0, 0);
    EXPECT(ARCH_X86_64, uint8_t, REFERENCE_ADDRESS, 0x8d, 0x3d, 0xfa, 0x0f, 0, 0);
    /* lea eax, [ebx - 0xf000]; jmp [ebx - 0xf000] */
    EXPECT(ARCH_I386, uint8_t, REFERENCE_ADDRESS, 0x8d, 0x83, 0, 0x10, 0xff, 0xff);
    EXPECT(ARCH_I386, uint8_t, REFERENCE_BRANCH, 0xff, 0xa3, 0, 0x10, 0xff, 0xff);
}

Test(code_references, a_call_is_found_once_wherever_it_lies_across_two_reads)
{
    for (size_t offset = 128 * 1024 - 6; offset <= 128 * 1024 + 1; offset++) {
        uint32_t displacement = (uint32_t)(TARGET - (BASE + offset + 5));
        uint8_t call[5] = {0xe8};

        memcpy(call + 1, &displacement, sizeof(displacement));
        expect_reference(ARCH_X86_64, call, sizeof(call), offset, REFERENCE_BRANCH);
    }
}

Test(code_references, arm64_branches_and_addresses_are_found)
{
    /* bl; adr x1; adrp x1 and add; adrp x16 and ldr x17 */
    EXPECT(ARCH_ARM64, uint32_t, REFERENCE_BRANCH, 0x94000400);
    EXPECT(ARCH_ARM64, uint32_t, REFERENCE_ADDRESS, 0x10008001);
    EXPECT(ARCH_ARM64, uint32_t, REFERENCE_ADDRESS, 0xb0000001, 0xd503201f, 0x91000021);
    EXPECT(ARCH_ARM64, uint32_t, REFERENCE_ADDRESS, 0xb0000010, 0xf9400211);
}

Test(code_references, thumb_branches_and_literals_are_found)
{
    /* bl; blx; b.w; ldr r1 from a literal and add r1, pc */
    EXPECT(ARCH_ARM, uint16_t, REFERENCE_BRANCH, 0xf000, 0xfffe);
    EXPECT(ARCH_ARM, uint16_t, REFERENCE_BRANCH, 0xf000, 0xeffe);
    EXPECT(ARCH_ARM, uint16_t, REFERENCE_BRANCH, 0xf000, 0xbffe);
    EXPECT(ARCH_ARM, uint16_t, REFERENCE_ADDRESS, 0x4900, 0x4479, 0x0ffa, 0);
}

Test(code_references, arm_plt_entries_and_the_veneers_of_gold_and_lld_are_found)
{
    EXPECT(ARCH_ARM, uint32_t, REFERENCE_BRANCH, 0xe28fc600, 0xe28cca00, 0xe5bcfff8);
    EXPECT(ARCH_ARM, uint32_t, REFERENCE_BRANCH, 0xe59fc004, 0xe08cc00f, 0xe59cf000, 0xff4);
    EXPECT(ARCH_ARM, uint32_t, REFERENCE_VENEER, 0x46c04778, 0xe59fc000, 0xe08cf00f, 0xff0);
    EXPECT(ARCH_ARM, uint16_t, REFERENCE_VENEER, 0xf640, 0x7cf4, 0xf2c0, 0x0c00, 0x44fc, 0x4760);
}
