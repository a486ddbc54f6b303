/* Decodes by the encoding classes of the A64 instruction set. Within a class the written registers
 * are always in the same fields, so instructions that are newer than Capstone are covered too. */
#include "probes/instruction.h"

/* Register number 31 is the stack pointer in some fields, and the zero register in the others. */
constexpr uint32_t SP_OR_ZERO = 31;
constexpr uint32_t LINK_REGISTER = 30;

constexpr uint32_t NOP = 0xd503201f;
constexpr uint32_t PACIASP = 0xd503233f;
constexpr uint32_t PACIBSP = 0xd503237f;
constexpr uint32_t AUTIASP = 0xd50323bf;
constexpr uint32_t AUTIBSP = 0xd50323ff;

static uint32_t get_bits(uint32_t word, unsigned lowest_bit, unsigned bit_count)
{
    return word >> lowest_bit & ((1U << bit_count) - 1);
}

static int64_t get_signed_bits(uint32_t word, unsigned lowest_bit, unsigned bit_count)
{
    int64_t sign = 1LL << (bit_count - 1);

    return (get_bits(word, lowest_bit, bit_count) ^ sign) - sign;
}

static bool has_pattern(uint32_t word, uint32_t mask, uint32_t pattern)
{
    return (word & mask) == pattern;
}

/* Records a write to a register field in which 31 is the zero register. */
static void add_write(struct instruction *instruction, uint32_t number)
{
    if (number == SP_OR_ZERO)
        return;
    instruction->touches_return_address |= number == LINK_REGISTER;
    if (instruction->writes == NO_REGISTER)
        instruction->writes = (uint8_t)number;
    else
        instruction->also_writes |= 1U << number;
}

/* Records that a load or store adds `offset` to its base register. */
static void add_writeback(struct instruction *instruction, uint32_t word, int64_t offset)
{
    uint32_t base = get_bits(word, 5, 5);

    if (base == SP_OR_ZERO)
        instruction->sp_change = (int32_t)offset;
    else
        add_write(instruction, base);
}

static void decode_immediate_operation(uint32_t word, struct instruction *instruction)
{
    uint32_t destination = get_bits(word, 0, 5);
    bool is_add_or_subtract = has_pattern(word, 0x1f000000, 0x11000000);
    bool is_logical = has_pattern(word, 0x1f800000, 0x12000000);
    bool may_write_sp = (is_add_or_subtract && !get_bits(word, 29, 1)) ||
                        (is_logical && get_bits(word, 29, 2) != 3);

    /* ADR and ADRP. */
    instruction->emulated = has_pattern(word, 0x1f000000, 0x10000000);
    instruction->understood = !may_write_sp || destination != SP_OR_ZERO;
    add_write(instruction, destination);
    /* ADD or SUB from sp to sp. */
    if (has_pattern(word, 0xbf8003ff, 0x910003ff)) {
        int32_t amount = (int32_t)(get_bits(word, 10, 12) << 12 * get_bits(word, 22, 1));

        instruction->understood = true;
        instruction->sp_change = get_bits(word, 30, 1) ? -amount : amount;
    }
}

static void decode_register_operation(uint32_t word, struct instruction *instruction)
{
    uint32_t destination = get_bits(word, 0, 5);
    bool is_conditional_compare = has_pattern(word, 0x1fe00000, 0x1a400000);
    bool is_extended_add = has_pattern(word, 0x3f200000, 0x0b200000);
    bool is_irg = has_pattern(word, 0xffe0fc00, 0x9ac01000);
    bool is_move = has_pattern(word, 0xffe0ffe0, 0xaa0003e0);

    instruction->understood = !(is_extended_add || is_irg) || destination != SP_OR_ZERO;
    if (!is_conditional_compare)
        add_write(instruction, destination);
    if (is_move && get_bits(word, 16, 5) != SP_OR_ZERO)
        instruction->copies_from = (uint8_t)get_bits(word, 16, 5);
}

/* Only conversions to an integer, and moves out of a vector, write a general register. */
static void decode_vector_operation(uint32_t word, struct instruction *instruction)
{
    uint32_t opcode = get_bits(word, 16, 3);
    bool is_conversion =
        has_pattern(word, 0x5f20fc00, 0x1e200000) || has_pattern(word, 0x5f200000, 0x1e000000);
    bool is_from_integer = opcode == 2 || opcode == 3 || opcode == 7;
    bool is_element_move = has_pattern(word, 0xbfe0ec00, 0x0e002c00);

    instruction->understood = true;
    if ((is_conversion && !is_from_integer) || is_element_move)
        add_write(instruction, get_bits(word, 0, 5));
}

static void decode_pair_transfer(uint32_t word, struct instruction *instruction)
{
    bool is_vector = get_bits(word, 26, 1);
    bool is_load = get_bits(word, 22, 1);
    uint32_t size_code = get_bits(word, 30, 2);
    uint32_t scale = 2 + (is_vector ? size_code : size_code / 2);

    /* That encoding is STGP, which also stores a tag and has a scale of its own. */
    instruction->understood = is_vector || is_load || size_code != 1;
    if (is_load && !is_vector) {
        add_write(instruction, get_bits(word, 0, 5));
        add_write(instruction, get_bits(word, 10, 5));
    }
    if (get_bits(word, 23, 1))
        add_writeback(instruction, word, get_signed_bits(word, 15, 7) * (1 << scale));
    instruction->touches_return_address |= !is_load;
}

static void decode_single_transfer(uint32_t word, struct instruction *instruction)
{
    bool is_vector = get_bits(word, 26, 1);
    bool has_unsigned_offset = get_bits(word, 24, 1);
    bool has_signed_offset = !has_unsigned_offset && !get_bits(word, 21, 1);
    bool has_register_offset = has_pattern(word, 0x01200c00, 0x00200800);
    /* From LDADD to LDUMIN, SWP and LDAPR. Each loads the old value. */
    bool is_atomic =
        has_pattern(word, 0x05208c00, 0x00200000) || has_pattern(word, 0x0520bc00, 0x00208000);
    bool is_prefetch = !is_atomic && has_pattern(word, 0xc4c00000, 0xc0800000);
    bool is_load = is_vector ? get_bits(word, 22, 1) : get_bits(word, 22, 2);

    instruction->understood =
        has_unsigned_offset || has_signed_offset || has_register_offset || is_atomic;
    if ((is_load || is_atomic) && !is_vector && !is_prefetch)
        add_write(instruction, get_bits(word, 0, 5));
    if (has_signed_offset && get_bits(word, 10, 1))
        add_writeback(instruction, word, get_signed_bits(word, 12, 9));
    instruction->touches_return_address |= !is_load || is_atomic;
    /* LDR of a whole register. */
    if (has_pattern(word, 0xffc00000, 0xf9400000) && get_bits(word, 5, 5) != SP_OR_ZERO) {
        instruction->loads_field = 8LL * get_bits(word, 10, 12);
        instruction->object = (uint8_t)get_bits(word, 5, 5);
    }
}

/* LDAR, STLR and CAS share their class with the exclusive loads and stores. */
static void decode_ordered_transfer(uint32_t word, struct instruction *instruction)
{
    bool is_exclusive = !get_bits(word, 23, 1);

    /* A trap between an exclusive load and its store would make the store fail for ever. */
    instruction->refused = is_exclusive;
    instruction->understood = !is_exclusive;
    instruction->touches_return_address = true;
    if (get_bits(word, 21, 1))
        add_write(instruction, get_bits(word, 16, 5));
    else if (get_bits(word, 22, 1))
        add_write(instruction, get_bits(word, 0, 5));
}

static void decode_transfer(uint32_t word, struct instruction *instruction)
{
    if (has_pattern(word, 0x3a000000, 0x28000000)) {
        decode_pair_transfer(word, instruction);
    } else if (has_pattern(word, 0x3a000000, 0x38000000)) {
        decode_single_transfer(word, instruction);
    } else if (has_pattern(word, 0x3f000000, 0x08000000)) {
        decode_ordered_transfer(word, instruction);
    } else if (has_pattern(word, 0x3b000000, 0x18000000)) {
        /* A literal load. Kernels before 6.12 emulate it with a plain read of user memory. */
        instruction->refused = true;
        instruction->understood = true;
        if (!get_bits(word, 26, 1) && get_bits(word, 30, 2) != 3)
            add_write(instruction, get_bits(word, 0, 5));
    } else if (has_pattern(word, 0xbe800000, 0x0c000000)) {
        /* From LD1 to ST4, without writeback. */
        instruction->understood = true;
    }
}

static void set_direct_branch(struct instruction *instruction, enum flow flow, uint64_t address,
                              int64_t word_offset)
{
    instruction->flow = flow;
    instruction->target = address + (uint64_t)word_offset * sizeof(uint32_t);
    instruction->emulated = true;
}

static void decode_indirect_branch(uint32_t word, struct instruction *instruction)
{
    uint32_t opcode = get_bits(word, 21, 3);

    instruction->flow = FLOW_ELSEWHERE;
    if (opcode == 1)
        instruction->flow = FLOW_CALL;
    else if (opcode == 2)
        instruction->flow = FLOW_RETURN;
    /* The kernel takes no probe on the forms that authenticate the address, such as RETAA. */
    instruction->emulated = opcode <= 2 && !get_bits(word, 10, 6);
    instruction->refused = !instruction->emulated;
}

static void decode_system_instruction(uint32_t word, struct instruction *instruction)
{
    bool is_bti = has_pattern(word, 0xffffff3f, 0xd503241f);
    bool is_data_barrier = has_pattern(word, 0xfffff0ff, 0xd50330bf);
    bool is_register_read = has_pattern(word, 0xfff00000, 0xd5300000);
    bool reads_thread_pointer = has_pattern(word, 0xffffffe0, 0xd53bd040);
    bool authenticates = word == AUTIASP || word == AUTIBSP;

    instruction->touches_return_address = word == PACIASP || word == PACIBSP || authenticates;
    instruction->understood = instruction->touches_return_address || word == NOP || is_bti ||
                              is_data_barrier || is_register_read;
    instruction->refused = authenticates || (is_register_read && !reads_thread_pointer);
    if (is_register_read)
        add_write(instruction, get_bits(word, 0, 5));
}

/* `emulated` and `refused` are as arch/arm64/kernel/probes/decode-insn.c decides them. */
static void decode_control(uint32_t word, uint64_t address, struct instruction *instruction)
{
    if (has_pattern(word, 0x7c000000, 0x14000000)) {
        enum flow flow = get_bits(word, 31, 1) ? FLOW_CALL : FLOW_JUMP;

        set_direct_branch(instruction, flow, address, get_signed_bits(word, 0, 26));
    } else if (has_pattern(word, 0xff000000, 0x54000000)) {
        enum flow flow = get_bits(word, 1, 3) == 7 ? FLOW_JUMP : FLOW_BRANCH;

        set_direct_branch(instruction, flow, address, get_signed_bits(word, 5, 19));
        /* The kernel does not know BC.cond for a branch, and would step it at another address. */
        instruction->refused = get_bits(word, 4, 1);
        instruction->emulated = !instruction->refused;
    } else if (has_pattern(word, 0x7e000000, 0x34000000)) {
        set_direct_branch(instruction, FLOW_BRANCH, address, get_signed_bits(word, 5, 19));
    } else if (has_pattern(word, 0x7e000000, 0x36000000)) {
        set_direct_branch(instruction, FLOW_BRANCH, address, get_signed_bits(word, 5, 14));
    } else if (has_pattern(word, 0xfe000000, 0xd6000000)) {
        decode_indirect_branch(word, instruction);
    } else if (has_pattern(word, 0xff000000, 0xd4000000)) {
        bool is_system_call = has_pattern(word, 0xffe0001f, 0xd4000001);

        instruction->flow = is_system_call ? FLOW_NEXT : FLOW_ELSEWHERE;
        instruction->refused = true;
    } else {
        decode_system_instruction(word, instruction);
    }
}

struct instruction decode_arm64(uint32_t word, uint64_t address)
{
    struct instruction instruction = {
        .size = sizeof(word),
        .object = NO_REGISTER,
        .writes = NO_REGISTER,
        .copies_from = NO_REGISTER,
    };

    if (has_pattern(word, 0x1c000000, 0x10000000))
        decode_immediate_operation(word, &instruction);
    else if (has_pattern(word, 0x1c000000, 0x14000000))
        decode_control(word, address, &instruction);
    else if (has_pattern(word, 0x0a000000, 0x08000000))
        decode_transfer(word, &instruction);
    else if (has_pattern(word, 0x0e000000, 0x0a000000))
        decode_register_operation(word, &instruction);
    else if (has_pattern(word, 0x0e000000, 0x0e000000))
        decode_vector_operation(word, &instruction);
    else if (has_pattern(word, 0xffff0000, 0))
        instruction.flow = FLOW_ELSEWHERE; /* UDF */
    return instruction;
}
