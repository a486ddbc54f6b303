#include "unwind/epilogue.h"

#include <capstone/capstone.h>

#include "base/containers.h"
#include "unwind/arm_frame.h"

#define MOST_INSTRUCTIONS 8000
#define SYSCALL_REGISTER 7
#define HELPER_REGISTER 12
#define SYSCALL_EXIT 1
#define SCRATCH_REGISTERS (0xfU | 1U << 12 | 1U << ARM_LR)

/* One way through the code. */
struct path {
    uint32_t address;
    struct arm_frame frame;
    bool lr_is_return_address;
    uint8_t it_state; /* Thumb's: the conditions of the next instructions */
    /* What has been assumed of the flags, since the last unconditional instruction. */
    arm_cc assumed;
};

enum outcome {
    GOES_ON,
    DEAD_END,
    RETURNS,
    THREAD_ENDS
};

struct search {
    const struct module *module;
    csh capstone;
    struct path *pending;
    /* Those that have come to one more call wait for all others, since a call may never return. */
    struct path *after_call;
    struct {
        uint64_t key; /* an address, and what was assumed there */
        bool value;
    } *seen;
};

static uint8_t number_of(int reg)
{
    if (reg >= ARM_REG_R0 && reg <= ARM_REG_R12)
        return (uint8_t)(reg - ARM_REG_R0);
    return reg == ARM_REG_SP   ? ARM_SP
           : reg == ARM_REG_LR ? ARM_LR
           : reg == ARM_REG_PC ? ARM_PC
                               : NO_REGISTER;
}

static uint32_t bit_of(int reg)
{
    uint8_t number = number_of(reg);

    return number == NO_REGISTER ? 0 : 1U << number;
}

/* The core registers among the operands. */
static uint32_t listed_registers(const cs_arm *arm)
{
    uint32_t mask = 0;

    for (uint8_t i = 0; i < arm->op_count; i++) {
        if (arm->operands[i].type == ARM_OP_REG)
            mask |= bit_of(arm->operands[i].reg);
    }
    return mask;
}

static uint32_t written_registers(const struct search *search, const cs_insn *decoded)
{
    cs_regs read, written;
    uint8_t read_count, count = 0;
    uint32_t mask = 0;

    cs_regs_access(search->capstone, decoded, read, &read_count, written, &count);
    while (count--)
        mask |= bit_of(written[count]);
    return mask;
}

static void forget(struct path *path, uint32_t registers)
{
    for (uint8_t i = 0; i < ARM_REGISTERS; i++) {
        if (registers >> i & 1)
            path->frame.values[i] = ARM_UNKNOWN;
    }
    path->lr_is_return_address &= !(registers >> ARM_LR & 1);
}

static struct arm_value value_of(const struct path *path, const cs_arm_op *operand)
{
    if (operand->type == ARM_OP_IMM)
        return (struct arm_value){ARM_CONSTANT, (uint32_t)operand->imm};
    return operand->type == ARM_OP_REG && number_of(operand->reg) < ARM_PC && !operand->shift.type
               ? path->frame.values[number_of(operand->reg)]
               : ARM_UNKNOWN;
}

/* The result of a mov, an add or a sub. */
static struct arm_value calculate(const struct path *path, const cs_insn *decoded)
{
    const cs_arm *arm = &decoded->detail->arm;
    struct arm_value left = value_of(path, &arm->operands[arm->op_count - 2]),
                     right = value_of(path, &arm->operands[arm->op_count - 1]);

    if (decoded->id == ARM_INS_MOV || decoded->id == ARM_INS_MOVW)
        return arm->op_count == 2 ? right : ARM_UNKNOWN;
    if (right.base != ARM_CONSTANT || arm->op_count > 3)
        return ARM_UNKNOWN;
    left.offset +=
        decoded->id == ARM_INS_ADD || decoded->id == ARM_INS_ADDW ? right.offset : -right.offset;
    return left;
}

static enum outcome pop(struct path *path, uint32_t registers)
{
    struct arm_value *sp = &path->frame.values[ARM_SP];
    /* What lies below where sp began was pushed on the way here, and comes back unchanged. */
    bool was_pushed = sp->base == ARM_SP && (int32_t)sp->offset < 0;

    if (was_pushed)
        sp->offset += (uint32_t)sizeof(uint32_t) * (uint32_t)__builtin_popcount(registers);
    else
        arm_frame_pop(&path->frame, registers);
    path->lr_is_return_address |= registers >> ARM_LR & 1;
    return !(registers >> ARM_PC & 1) ? GOES_ON : was_pushed ? DEAD_END : RETURNS;
}

/* This is a function's start: that of a tail call, or after a call that never returns just the next
 * one in the file. */
static enum outcome leaves(const struct path *path)
{
    return path->lr_is_return_address ? RETURNS : DEAD_END;
}

static enum outcome push(struct path *path, uint32_t registers, uint32_t bytes)
{
    if (registers >> ARM_LR & 1 || path->frame.popped >> ARM_LR & 1)
        return leaves(path);
    path->frame.values[ARM_SP].offset -= bytes;
    return GOES_ON;
}

/* A load or store of one or two registers that moves sp past them. */
static bool is_short_stack_access(const cs_arm *arm)
{
    for (uint8_t i = 1; i < arm->op_count; i++) {
        if (arm->operands[i].type == ARM_OP_MEM)
            return arm->operands[i].mem.base == ARM_REG_SP &&
                   (arm->writeback || i + 1 < arm->op_count);
    }
    return false;
}

static bool is_branch(const cs_insn *decoded)
{
    return decoded->id == ARM_INS_B || decoded->id == ARM_INS_CBZ || decoded->id == ARM_INS_CBNZ;
}

static enum outcome move_stack(struct path *path, const cs_insn *decoded)
{
    const cs_arm *arm = &decoded->detail->arm;
    uint32_t listed = listed_registers(arm) & ~(1U << ARM_SP);
    uint32_t bytes = (uint32_t)sizeof(uint32_t) * (uint32_t)__builtin_popcount(listed);

    switch (decoded->id) {
    case ARM_INS_POP:
    case ARM_INS_LDM:
    case ARM_INS_LDR:
    case ARM_INS_LDRD:
        return pop(path, listed);
    case ARM_INS_VPOP:
        path->frame.values[ARM_SP].offset += 8U * arm->op_count;
        return GOES_ON;
    case ARM_INS_VPUSH:
        return push(path, 0, 8U * arm->op_count);
    default:
        return push(path, listed, bytes);
    }
}

static bool is_push_or_pop(const cs_insn *decoded)
{
    const cs_arm *arm = &decoded->detail->arm;

    switch (decoded->id) {
    case ARM_INS_POP:
    case ARM_INS_PUSH:
    case ARM_INS_VPOP:
    case ARM_INS_VPUSH:
        return true;
    case ARM_INS_LDM:
    case ARM_INS_STMDB:
        return arm->writeback && arm->operands[0].reg == ARM_REG_SP;
    case ARM_INS_LDR:
    case ARM_INS_LDRD:
    case ARM_INS_STR:
    case ARM_INS_STRD:
        return is_short_stack_access(arm);
    default:
        return false;
    }
}

static bool is_exit_number(const struct path *path, uint8_t number)
{
    return path->frame.values[number].base == ARM_CONSTANT &&
           path->frame.values[number].offset == SYSCALL_EXIT;
}

/* glibc's Thumb code makes system calls through a helper: push {r7, lr}; mov r7, ip; svc 0. */
static bool calls_exit(const struct search *search, const struct path *path, const cs_arm *call)
{
    static const uint16_t helper[] = {0xb580, 0x4667, 0xdf00};
    uint16_t code[COUNT_OF(helper)] = {0};

    if (is_exit_number(path, HELPER_REGISTER) && call->operands[0].type == ARM_OP_IMM)
        module_read_code(search->module, (uint32_t)call->operands[0].imm, code, sizeof(code));
    return !memcmp(code, helper, sizeof(code));
}

static enum outcome execute(struct search *search, struct path *path, const cs_insn *decoded,
                            uint32_t written)
{
    const cs_arm *arm = &decoded->detail->arm;
    struct arm_value result;

    switch (decoded->id) {
    case ARM_INS_B:
        path->address = (uint32_t)arm->operands[0].imm;
        return path->frame.popped >> ARM_LR & 1 ? leaves(path) : GOES_ON;
    case ARM_INS_CBZ:
    case ARM_INS_CBNZ:
        arrput(search->pending, *path);
        arrlast(search->pending).address = (uint32_t)arm->operands[1].imm;
        return GOES_ON;
    case ARM_INS_BL:
    case ARM_INS_BLX:
        if (calls_exit(search, path, arm))
            return THREAD_ENDS;
        forget(path, SCRATCH_REGISTERS);
        arrput(search->after_call, *path);
        return DEAD_END;
    case ARM_INS_BX:
        return leaves(path);
    case ARM_INS_SVC:
        return is_exit_number(path, SYSCALL_REGISTER) ? THREAD_ENDS : GOES_ON;
    case ARM_INS_TBB:
    case ARM_INS_TBH:
    case ARM_INS_UDF:
    case ARM_INS_TRAP:
        return DEAD_END;
    case ARM_INS_MOV:
    case ARM_INS_MOVW:
    case ARM_INS_ADD:
    case ARM_INS_ADDW:
    case ARM_INS_SUB:
    case ARM_INS_SUBW:
        if (arm->op_count < 2 || number_of(arm->operands[0].reg) >= ARM_PC)
            return DEAD_END;
        result = calculate(path, decoded);
        forget(path, bit_of(arm->operands[0].reg));
        path->frame.values[number_of(arm->operands[0].reg)] = result;
        return GOES_ON;
    default:
        forget(path, written);
        return written >> ARM_PC & 1 ? DEAD_END : GOES_ON;
    }
}

/* Each instruction is decoded alone, so an `it` block is followed here. */
static arm_cc take_condition(struct path *path, const cs_insn *decoded)
{
    uint8_t state = path->it_state;

    if (decoded->id == ARM_INS_IT) {
        path->it_state = decoded->bytes[0];
        return ARM_CC_INVALID;
    }
    path->it_state = state & 7 ? (state & 0xe0) | (state << 1 & 0x1f) : 0;
    return state ? (arm_cc)(ARM_CC_EQ + (state >> 4)) : decoded->detail->arm.cc ?: ARM_CC_AL;
}

static arm_cc opposite(arm_cc condition)
{
    return (arm_cc)(ARM_CC_EQ + ((condition - ARM_CC_EQ) ^ 1));
}

static enum outcome step(struct search *search, struct path *path, const cs_insn *decoded)
{
    struct path before = *path;
    arm_cc condition = take_condition(path, decoded);
    uint32_t written = written_registers(search, decoded);
    bool matters = is_branch(decoded) || decoded->id == ARM_INS_BX || is_push_or_pop(decoded) ||
                   written & (1U << ARM_SP | 1U << ARM_PC);

    path->address += decoded->size;
    if (condition == ARM_CC_INVALID)
        return GOES_ON;
    if (condition >= ARM_CC_AL) {
        path->assumed = ARM_CC_INVALID;
    } else if (condition != path->assumed) {
        /* This path takes the condition to be false. Another one comes back for the rest. */
        if (matters && path->assumed != opposite(condition)) {
            before.assumed = condition;
            arrput(search->pending, before);
            path->assumed = opposite(condition);
        } else if (!matters) {
            forget(path, written & ~(1U << ARM_LR));
        }
        return GOES_ON;
    }
    return is_push_or_pop(decoded) ? move_stack(path, decoded)
                                   : execute(search, path, decoded, written);
}

static enum outcome follow(struct search *search, struct path *path)
{
    enum outcome outcome = GOES_ON;

    while (outcome == GOES_ON) {
        uint64_t place = (uint64_t)path->assumed << 32 | path->address;
        uint8_t bytes[4];
        size_t size = module_read_code(search->module, path->address, bytes, sizeof(bytes));
        cs_insn *decoded;

        if (hmget(search->seen, place) || hmlen(search->seen) > MOST_INSTRUCTIONS ||
            !cs_disasm(search->capstone, bytes, size, path->address, 1, &decoded))
            return DEAD_END;
        hmput(search->seen, place, true);
        outcome = step(search, path, decoded);
        cs_free(decoded, 1);
    }
    return outcome;
}

struct frame_rule *epilogue_rule_at(const struct module *module, uint32_t address, bool is_thumb,
                                    bool after_call)
{
    struct search search = {.module = module};
    struct frame_rule *rule = NULL;

    if (cs_open(CS_ARCH_ARM, is_thumb ? CS_MODE_THUMB : CS_MODE_ARM, &search.capstone))
        return NULL;
    cs_option(search.capstone, CS_OPT_DETAIL, CS_OPT_ON);
    arrput(search.pending, ((struct path){.address = address,
                                          .frame = arm_frame_begin(),
                                          .lr_is_return_address = !after_call}));
    if (after_call)
        forget(search.pending, SCRATCH_REGISTERS);
    while (!rule && arrlen(search.pending)) {
        struct path path = arrpop(search.pending);
        enum outcome outcome = follow(&search, &path);

        rule = outcome == DEAD_END ? NULL : arm_frame_rule(&path.frame);
        if (rule) {
            rule->is_inferred = true;
            rule->is_outermost = outcome == THREAD_ENDS;
        }
        if (!arrlen(search.pending)) {
            array_append(search.pending, search.after_call, arrlenu(search.after_call));
            array_clear(search.after_call);
        }
    }
    arrfree(search.pending);
    arrfree(search.after_call);
    hmfree(search.seen);
    cs_close(&search.capstone);
    return rule;
}

bool follows_arm_call(const struct module *module, uint32_t address, bool is_thumb)
{
    uint32_t word;

    if (module_read_code(module, address - sizeof(word), &word, sizeof(word)) != sizeof(word))
        return false;
    /* bl or blx to a label, and blx to a register. */
    if (is_thumb)
        return (word & 0xc000f800) == 0xc000f000 || (word >> 16 & 0xff87) == 0x4780;
    return (word & 0x0f000000) == 0x0b000000 || word >> 24 == 0xfa ||
           (word & 0x0ffffff0) == 0x012fff30;
}
