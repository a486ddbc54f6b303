#include "base/arch.h"

#include <elf.h>

#define NONE NO_REGISTER

static const struct abi abis[] = {
    [ARCH_X86_64] = {8, 7, 6, NONE, {5, 4, 1, 2, 8, 9}, {5, 4, 1, 10}, UINT64_MAX, UINT64_MAX},
    [ARCH_I386] =
        {4, 4, 5, NONE, {NONE, NONE, NONE, NONE, NONE, NONE}, {3, 1, 2, 6}, UINT32_MAX, UINT32_MAX},
    [ARCH_ARM64] = {8, 31, 29, 30, {0, 1, 2, 3, 4, 5}, {0, 1, 2, 3}, UINT64_MAX, UINT64_MAX >> 8},
    [ARCH_ARM] = {4, 13, 11, 14, {0, 1, 2, 3, NONE, NONE}, {0, 1, 2, 3}, UINT32_MAX, UINT32_MAX},
};

const struct abi *abi_of(enum arch arch)
{
    return &abis[arch];
}

enum arch arch_of_elf_machine(unsigned machine)
{
    switch (machine) {
    case EM_X86_64:
        return ARCH_X86_64;
    case EM_386:
        return ARCH_I386;
    case EM_AARCH64:
        return ARCH_ARM64;
    case EM_ARM:
        return ARCH_ARM;
    default:
        return ARCH_UNKNOWN;
    }
}
