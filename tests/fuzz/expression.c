/* A DWARF expression: a byte for the architecture, then each operation with its two operands. */
#include "fuzz.h"

#include "unwind/expression.h"

struct [[gnu::packed]] operation {
    uint8_t atom;
    int64_t number;
    int8_t number2;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct stack_copy stack = {.size = size, .bytes = data};
    struct operation operation;
    Dwarf_Op *ops = NULL;
    uint64_t result;

    if (!size)
        return 0;
    struct registers registers = {.arch = ARCH_X86_64 + *data % ARCH_ARM};
    for (size_t at = 1; at + sizeof(operation) <= size; at += sizeof(operation)) {
        memcpy(&operation, data + at, sizeof(operation));
        arrput(ops, ((Dwarf_Op){operation.atom, (uint64_t)operation.number,
                                (uint64_t)operation.number2, 0}));
    }
    if (expression_locate((struct expression){ops, arrlenu(ops)}, &registers, &stack, 0, &result))
        REQUIRE(result <= abi_of(registers.arch)->word_mask);
    arrfree(ops);
    return 0;
}
