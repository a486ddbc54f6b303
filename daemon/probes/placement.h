/* Finds the instructions of a function that probes go on. */
#pragma once

#include "probes/instruction.h"
#include "symbols/elf_symbols.h"

struct placer;

/* What the BPF program for a probe must find there. */
enum site_need {
    SITE_RETURN_ADDRESS = 1 << 0, /* the stack and return address as at entry, for a return probe */
    SITE_FIRST_ARGUMENT = 1 << 1, /* in its own place */
    SITE_FIRST_ARGUMENT_OR_SHIFTED = 1 << 2, /* or else in the second one's register */
};

struct entry_site {
    uint64_t address;
    uint32_t frame_size;              /* from sp there to the caller's sp */
    uint8_t arguments[MAX_ARGUMENTS]; /* the registers that hold them there */
    bool emulated;
    bool only_if_equal; /* it is a `jne`, which counts only when it is not taken */
};

struct function_shape {
    uint64_t *returns;   /* every `ret` by which it can leave, through tail calls too */
    uint64_t *plt_jumps; /* tail calls to imported functions */
    uint64_t *calls;     /* the last byte of each, which is how a stack shows it */
    uint64_t *branches;  /* the conditional ones */
    uint64_t *branch_targets;
};

/* Returns NULL for an instruction set that must not be probed. */
struct placer *placer_new(const struct module *module);
void placer_free(struct placer *placer);

enum arch placer_arch(const struct placer *placer);
bool placer_decode(struct placer *placer, uint64_t address, struct instruction *instruction);

struct function_shape placer_explore(struct placer *placer, const struct elf_symbol *function);
void function_shape_free(struct function_shape *shape);

size_t shape_branches_to(const struct function_shape *shape, uint64_t address);

/* A walk from a function's entry, which follows the stack pointer and the arguments. */
struct prologue {
    const struct abi *abi;
    uint64_t address;
    uint32_t frame_size;
    uint32_t holders[MAX_ARGUMENTS]; /* a bit for each register that holds the argument */
};

struct prologue prologue_begin(const struct placer *placer, const struct elf_symbol *function);
void prologue_pass(struct prologue *walk, const struct instruction *instruction);
/* A site where the walk stands. `wanted` has a bit for each argument that must still be there. */
bool prologue_site(const struct prologue *walk, unsigned wanted, struct entry_site *site);

/* The first instruction that the kernel emulates, if every call passes it once and the arguments
 * are still there; else the entry. */
struct entry_site placer_entry_site(struct placer *placer, const struct elf_symbol *function,
                                    const struct function_shape *shape, size_t argument_count,
                                    unsigned needs);
