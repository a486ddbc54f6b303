#include "capture/registers.h"

#include <string.h>

#if KERNEL_IS_X86

#define ZERO_FLAG 0x40

void registers_from_kernel(struct registers *registers, const struct kernel_regs *r)
{
    if ((r->cs & 0xffff) == X86_USER32_CS) {
        *registers = (struct registers){ARCH_I386,
                                        r->ip,
                                        {r->ax, r->cx, r->dx, r->bx, r->sp, r->bp, r->si, r->di},
                                        r->flags & ZERO_FLAG};
        for (size_t i = 0; i < 8; i++)
            registers->value[i] &= UINT32_MAX;
        return;
    }
    *registers = (struct registers){
        ARCH_X86_64,
        r->ip,
        {r->ax, r->dx, r->cx, r->bx, r->si, r->di, r->bp, r->sp, r->r8, r->r9, r->r10, r->r11,
         r->r12, r->r13, r->r14, r->r15, r->ip},
        r->flags & ZERO_FLAG,
    };
}

size_t kernel_register_index(uint8_t number)
{
#define AT(name) offsetof(struct kernel_regs, name)
    static const size_t offsets[REGISTER_COUNT] = {
        AT(ax), AT(dx), AT(cx),  AT(bx),  AT(si),  AT(di),  AT(bp),  AT(sp),
        AT(r8), AT(r9), AT(r10), AT(r11), AT(r12), AT(r13), AT(r14), AT(r15)};

    return offsets[number] / sizeof(uint64_t);
}

#else

void registers_from_kernel(struct registers *registers, const struct kernel_regs *regs)
{
    registers->arch = regs->pstate & ARM64_PSTATE_32BIT ? ARCH_ARM : ARCH_ARM64;
    registers->pc = regs->pc;
    memcpy(registers->value, regs->x, sizeof(regs->x));
    registers->value[abi_of(ARCH_ARM64)->sp] = regs->sp;
    if (registers->arch != ARCH_ARM)
        return;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers->value[i] &= UINT32_MAX;
    registers->value[ARM_STATUS] = regs->pstate;
}

size_t kernel_register_index(uint8_t number)
{
    return number;
}

#endif
