#include "base/containers.h"
#include "probes/instruction.h"

/* Each register's 64-, 32-, 16- and 8-bit names, in x86-64's DWARF order. */
#define LEGACY(x) {X86_REG_R##x##X, X86_REG_E##x##X, X86_REG_##x##X, X86_REG_##x##L, X86_REG_##x##H}
#define INDEX(x) {X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##x##L}
#define NUMBERED(n) {X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B}
static const x86_reg register_names[][5] = {
    LEGACY(A),    LEGACY(D),    LEGACY(C),    LEGACY(B),    INDEX(SI),    INDEX(DI),
    INDEX(BP),    INDEX(SP),    NUMBERED(8),  NUMBERED(9),  NUMBERED(10), NUMBERED(11),
    NUMBERED(12), NUMBERED(13), NUMBERED(14), NUMBERED(15),
};

#define ONE_BYTE_NOP 0x90

static const uint8_t i386_numbers[] = {0, 2, 1, 3, 6, 7, 5, 4};

static uint8_t register_number(const cs_x86_op *operand, enum arch arch)
{
    for (size_t row = 0; operand->type == X86_OP_REG && row < COUNT_OF(register_names); row++) {
        for (size_t i = 0; i < COUNT_OF(register_names[row]); i++) {
            if (register_names[row][i] == operand->reg)
                return arch == ARCH_I386 ? i386_numbers[row % 8] : (uint8_t)row;
        }
    }
    return NO_REGISTER;
}

static bool in_group(const cs_insn *decoded, unsigned group)
{
    return memchr(decoded->detail->groups, (int)group, decoded->detail->groups_count);
}

static enum flow flow_of(const cs_insn *decoded, bool is_direct)
{
    if (in_group(decoded, CS_GRP_RET))
        return FLOW_RETURN;
    if (in_group(decoded, CS_GRP_CALL))
        return FLOW_CALL;
    if (in_group(decoded, CS_GRP_JUMP) && is_direct)
        return decoded->id == X86_INS_JMP ? FLOW_JUMP : FLOW_BRANCH;
    if (in_group(decoded, CS_GRP_JUMP) || decoded->id == X86_INS_UD2 ||
        decoded->id == X86_INS_INT3 || decoded->id == X86_INS_HLT)
        return FLOW_ELSEWHERE;
    return FLOW_NEXT;
}

/* As arch/x86/kernel/uprobes.c decides it, by opcode and with no prefix. */
static bool is_emulated(const uint8_t *bytes, size_t size, enum arch arch)
{
    bool is_push = (bytes[size - 1] & 0xf8) == 0x50 &&
                   (size == 1 || (size == 2 && bytes[0] == 0x41 && arch == ARCH_X86_64));
    bool is_jump = bytes[0] == 0xeb || bytes[0] == 0xe9 || (bytes[0] & 0xf0) == 0x70 ||
                   (bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80);
    /* An emulated call may miss a shadow stack, which only 64-bit processes have. */
    bool is_call = bytes[0] == 0xe8 && arch == ARCH_I386;

    return is_push || is_jump || is_call || bytes[0] == ONE_BYTE_NOP;
}

static bool is_frame_register(x86_reg reg)
{
    return reg == X86_REG_RSP || reg == X86_REG_ESP || reg == X86_REG_RBP || reg == X86_REG_EBP ||
           reg == X86_REG_RIP;
}

static void describe_write(const cs_insn *decoded, enum arch arch, struct instruction *instruction)
{
    const cs_x86_op *to = &decoded->detail->x86.operands[0], *from = to + 1;
    const struct abi *abi = abi_of(arch);
    uint8_t written = register_number(to, arch);

    if (to->type == X86_OP_MEM) {
        /* On i386 a store could hit an argument, if it is relative to the frame. */
        instruction->understood = arch != ARCH_I386 || !is_frame_register(to->mem.base) ||
                                  (to->mem.base == X86_REG_EBP && to->mem.disp < 0);
        if (decoded->id == X86_INS_XADD || decoded->id == X86_INS_CMPXCHG)
            instruction->writes = decoded->id == X86_INS_XADD ? register_number(from, arch) : 0;
        instruction->touches_return_address = true;
    } else if (written == abi->sp) {
        instruction->understood =
            (decoded->id == X86_INS_SUB || decoded->id == X86_INS_ADD) && from->type == X86_OP_IMM;
        instruction->sp_change = (int32_t)(decoded->id == X86_INS_SUB ? -from->imm : from->imm);
    } else if (written != NO_REGISTER && decoded->id != X86_INS_XADD &&
               decoded->id != X86_INS_CMPXCHG) {
        instruction->understood = true;
        instruction->writes = written;
        if (decoded->id == X86_INS_POP)
            instruction->sp_change = abi->word_size;
        if (decoded->id != X86_INS_MOV || to->size != abi->word_size)
            return;
        instruction->copies_from = register_number(from, arch);
        if (from->type == X86_OP_MEM && from->mem.base && !is_frame_register(from->mem.base))
            instruction->loads_field = from->mem.disp;
    }
}

void describe_x86(const cs_insn *decoded, enum arch arch, struct instruction *instruction)
{
    const cs_x86 *x86 = &decoded->detail->x86;
    bool is_direct = x86->op_count == 1 && x86->operands[0].type == X86_OP_IMM;

    instruction->flow = flow_of(decoded, is_direct);
    instruction->target = is_direct ? (uint64_t)x86->operands[0].imm : 0;
    instruction->emulated = is_emulated(decoded->bytes, decoded->size, arch);
    instruction->refused =
        x86->prefix[0] == X86_PREFIX_LOCK || decoded->bytes[0] == X86_PREFIX_LOCK ||
        (x86->prefix[1] && x86->prefix[1] != X86_PREFIX_FS && x86->prefix[1] != X86_PREFIX_GS);
    instruction->falls_through_if_equal = decoded->id == X86_INS_JNE;
    /* i386 code finds its own address by calling the next instruction. */
    if (decoded->id == X86_INS_PUSH || (instruction->flow == FLOW_CALL &&
                                        instruction->target == decoded->address + decoded->size)) {
        instruction->flow = FLOW_NEXT;
        instruction->understood = true;
        instruction->sp_change = -abi_of(arch)->word_size;
    }
    switch (decoded->id) {
    case X86_INS_XORPS:
    case X86_INS_PXOR:
    case X86_INS_CMP:
    case X86_INS_TEST:
    case X86_INS_NOP:
    case X86_INS_ENDBR32:
    case X86_INS_ENDBR64:
        instruction->understood = true;
        break;
    case X86_INS_XADD:
    case X86_INS_CMPXCHG:
    case X86_INS_CMOVA:
    case X86_INS_CMOVAE:
    case X86_INS_CMOVB:
    case X86_INS_POP:
    case X86_INS_MOV:
    case X86_INS_MOVABS:
    case X86_INS_MOVZX:
    case X86_INS_MOVSXD:
    case X86_INS_LEA:
    case X86_INS_ADD:
    case X86_INS_SUB:
    case X86_INS_AND:
    case X86_INS_OR:
    case X86_INS_XOR:
    case X86_INS_SHL:
    case X86_INS_SHR:
    case X86_INS_SAR:
        describe_write(decoded, arch, instruction);
        break;
    default:
        break;
    }
}
