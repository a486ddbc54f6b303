/* The instruction sets of targets. Registers go by their DWARF numbers everywhere. */
#pragma once

#include <stdint.h>

#define REGISTER_COUNT 32
#define NO_REGISTER 0xff
#define MAX_ARGUMENTS 6
#define SYSCALL_ARGUMENTS 4
/* On 32-bit ARM, a number that DWARF leaves free stands for the status register. */
#define ARM_STATUS 16
#define ARM_STATUS_THUMB 0x20

enum arch {
    ARCH_UNKNOWN,
    ARCH_X86_64,
    ARCH_I386,
    ARCH_ARM64,
    ARCH_ARM,
};

struct abi {
    uint8_t word_size;
    uint8_t sp;
    uint8_t fp;
    uint8_t lr;                       /* NO_REGISTER where a call pushes the return address */
    uint8_t arguments[MAX_ARGUMENTS]; /* NO_REGISTER where they are on the stack */
    uint8_t syscall_arguments[SYSCALL_ARGUMENTS];
    uint64_t word_mask;
    uint64_t pointer_mask; /* clears a tag in the top byte */
};

struct registers {
    enum arch arch;
    uint64_t pc;
    uint64_t value[REGISTER_COUNT];
    bool found_equal; /* x86's zero flag */
};

const struct abi *abi_of(enum arch arch);
enum arch arch_of_elf_machine(unsigned machine);
