#include "unwind/expression.h"

#include <dwarf.h>

#include "base/containers.h"

#define MAX_OPERANDS 16
/* The longest real ones, of ART's interpreter and of realigned frames, have about ten. */
constexpr size_t MAX_OPERATIONS = 64;
/* DWARF assigns no operation to this number. */
constexpr uint8_t INVALID_ATOM = 0;

struct machine {
    const struct registers *registers;
    struct stack_copy *stack;
    uint64_t caller_sp;
    uint64_t operands[MAX_OPERANDS];
    size_t depth;
    bool failed;
};

void expression_append(struct expression *expression, Dwarf_Op op)
{
    expression->ops = must_realloc(expression->ops, (expression->count + 1) * sizeof(op));
    expression->ops[expression->count++] = op;
}

/* The operands of an operation that run() rejects need not be read: evaluation ends there. */
static Dwarf_Op decode_operation(struct byte_reader *reader)
{
    Dwarf_Op op = {.atom = (uint8_t)read_unsigned(reader, 1)};
    unsigned constant_form = op.atom - DW_OP_const1u;

    switch (op.atom) {
    case DW_OP_const1u ... DW_OP_const8s:
        /* These come in pairs of an unsigned and a signed form, of 1, 2, 4 and 8 bytes. */
        op.number = constant_form % 2 ? (uint64_t)read_signed(reader, 1U << constant_form / 2)
                                      : read_unsigned(reader, 1U << constant_form / 2);
        break;
    case DW_OP_constu:
    case DW_OP_plus_uconst:
    case DW_OP_regx:
        op.number = read_uleb128(reader);
        break;
    case DW_OP_consts:
    case DW_OP_breg0 ... DW_OP_breg31:
        op.number = (uint64_t)read_sleb128(reader);
        break;
    case DW_OP_bregx:
        op.number = read_uleb128(reader);
        op.number2 = (uint64_t)read_sleb128(reader);
        break;
    case DW_OP_deref_size:
        op.number = read_unsigned(reader, 1);
        break;
    default:
        break;
    }
    return op;
}

void expression_decode(struct expression *expression, struct byte_reader reader)
{
    do {
        Dwarf_Op op = decode_operation(&reader);

        reader.has_failed |= expression->count >= MAX_OPERATIONS;
        if (reader.has_failed)
            op.atom = INVALID_ATOM;
        expression_append(expression, op);
    } while (byte_reader_has_more(&reader));
}

static void push(struct machine *machine, uint64_t value)
{
    machine->failed |= machine->depth == MAX_OPERANDS;
    if (!machine->failed)
        machine->operands[machine->depth++] = value & abi_of(machine->registers->arch)->word_mask;
}

static uint64_t pop(struct machine *machine)
{
    machine->failed |= !machine->depth;
    return machine->failed ? 0 : machine->operands[--machine->depth];
}

static void push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    machine->failed |= number >= REGISTER_COUNT;
    push(machine, machine->failed ? 0 : machine->registers->value[number] + offset);
}

static void dereference(struct machine *machine, uint64_t size)
{
    uint64_t address = pop(machine), value = 0;

    machine->failed |=
        size > sizeof(value) || !stack_copy_read(machine->stack, address, (unsigned)size, &value);
    push(machine, value);
}

static void combine(struct machine *machine, unsigned atom)
{
    uint64_t right = pop(machine), left = pop(machine);

    switch (atom) {
    case DW_OP_plus:
        return push(machine, left + right);
    case DW_OP_minus:
        return push(machine, left - right);
    case DW_OP_mul:
        return push(machine, left * right);
    case DW_OP_and:
        return push(machine, left & right);
    case DW_OP_or:
        return push(machine, left | right);
    case DW_OP_xor:
        return push(machine, left ^ right);
    case DW_OP_shl:
        return push(machine, right < 64 ? left << right : 0);
    case DW_OP_shr:
        return push(machine, right < 64 ? left >> right : 0);
    case DW_OP_ge:
        return push(machine, (int64_t)left >= (int64_t)right);
    case DW_OP_swap:
        push(machine, right);
        return push(machine, left);
    case DW_OP_over:
        push(machine, left);
        push(machine, right);
        return push(machine, left);
    default:
        machine->failed = true;
    }
}

static void run(struct machine *machine, const Dwarf_Op *op)
{
    uint64_t top;

    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(machine, op->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(machine, op->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(machine, op->atom - DW_OP_breg0, op->number);
    case DW_OP_bregx:
        return push_register(machine, op->number, op->number2);
    case DW_OP_regx:
        return push_register(machine, op->number, 0);
    case DW_OP_call_frame_cfa:
        return push(machine, machine->caller_sp);
    case DW_OP_plus_uconst:
        return push(machine, pop(machine) + op->number);
    case DW_OP_neg:
        return push(machine, -pop(machine));
    case DW_OP_deref:
        return dereference(machine, abi_of(machine->registers->arch)->word_size);
    case DW_OP_deref_size:
        return dereference(machine, op->number);
    case DW_OP_dup:
        top = pop(machine);
        push(machine, top);
        return push(machine, top);
    case DW_OP_drop:
        pop(machine);
        return;
    case DW_OP_nop:
    case DW_OP_stack_value:
        return;
    default:
        combine(machine, op->atom);
    }
}

bool expression_evaluate(struct expression expression, const struct registers *registers,
                         struct stack_copy *stack, uint64_t caller_sp, uint64_t *result)
{
    struct machine machine = {.registers = registers, .stack = stack, .caller_sp = caller_sp};

    for (size_t i = 0; i < expression.count && !machine.failed; i++)
        run(&machine, &expression.ops[i]);
    *result = pop(&machine);
    return !machine.failed;
}

bool expression_locate(struct expression expression, const struct registers *registers,
                       struct stack_copy *stack, uint64_t caller_sp, uint64_t *result)
{
    if (!expression_evaluate(expression, registers, stack, caller_sp, result))
        return false;
    unsigned last = expression.ops[expression.count - 1].atom;
    return last == DW_OP_stack_value || last == DW_OP_regx ||
           stack_copy_read(stack, *result, abi_of(registers->arch)->word_size, result);
}
