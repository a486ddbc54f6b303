#include "unwind/cfi_program.h"

#include <dwarf.h>

#include "base/containers.h"
#include "unwind/expression.h"

/* Compilers nest DW_CFA_remember_state two deep at most. */
constexpr size_t MAX_REMEMBERED_ROWS = 16;
/* ART's interpreters begin the rule that gives the dex pc by pushing this. */
constexpr uint64_t DEX_PC_MARKER = 0x31584544;
/* Its sibling 0x2d is DW_CFA_AARCH64_negate_ra_state. The unwinder strips any signature. */
constexpr uint8_t CFA_NEGATE_RA_STATE_WITH_PC = 0x2c;

enum location_type {
    LOCATION_UNCHANGED,
    LOCATION_UNDEFINED,
    LOCATION_AT_OFFSET,     /* saved at the CFA plus `operand` */
    LOCATION_IS_OFFSET,     /* the CFA plus `operand` is the value */
    LOCATION_IN_REGISTER,   /* in register `operand` */
    LOCATION_AT_EXPRESSION, /* `operand` is the section offset of the expression's length */
    LOCATION_IS_EXPRESSION,
};

struct location {
    enum location_type type;
    uint64_t operand;
};

struct row {
    struct location cfa; /* in a register, to which `cfa_offset` is added, or an expression */
    uint64_t cfa_offset;
    struct location columns[RETURN_ADDRESS_COLUMN + 1];
};

struct interpreter {
    const struct cfi_table *table;
    const struct cie *cie;
    const struct abi *abi;
    struct byte_reader reader;
    uint64_t address;
    struct row row;
    struct row initial_row;
    struct row remembered_rows[MAX_REMEMBERED_ROWS];
    size_t remembered_count;
};

/* Returns NO_REGISTER for a register that no rule can need, such as a vector register. */
static uint8_t get_column(const struct interpreter *interpreter, uint64_t number)
{
    if (number == interpreter->cie->return_column && number != interpreter->abi->lr)
        return RETURN_ADDRESS_COLUMN;
    return number < REGISTER_COUNT ? (uint8_t)number : NO_REGISTER;
}

static void set_location(struct interpreter *interpreter, uint64_t number, enum location_type type,
                         uint64_t operand)
{
    uint8_t column = get_column(interpreter, number);

    if (column != NO_REGISTER)
        interpreter->row.columns[column] = (struct location){type, operand};
}

static void restore_location(struct interpreter *interpreter, uint64_t number)
{
    uint8_t column = get_column(interpreter, number);

    if (column != NO_REGISTER)
        interpreter->row.columns[column] = interpreter->initial_row.columns[column];
}

static uint64_t read_factored_offset(struct interpreter *interpreter, bool is_signed)
{
    struct byte_reader *reader = &interpreter->reader;
    uint64_t factor = is_signed ? (uint64_t)read_sleb128(reader) : read_uleb128(reader);

    return factor * interpreter->cie->data_alignment;
}

/* Returns the offset at which the expression begins. */
static uint64_t skip_expression(struct byte_reader *reader)
{
    size_t offset = reader->offset;

    byte_reader_skip(reader, read_uleb128(reader));
    return offset;
}

/* The instructions whose first operand is a register that they give a location. */
static void execute_register_instruction(struct interpreter *interpreter, uint8_t opcode)
{
    struct byte_reader *reader = &interpreter->reader;
    uint64_t number = read_uleb128(reader);

    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        return set_location(interpreter, number, LOCATION_AT_OFFSET,
                            read_factored_offset(interpreter, opcode == DW_CFA_offset_extended_sf));
    case DW_CFA_GNU_negative_offset_extended:
        return set_location(interpreter, number, LOCATION_AT_OFFSET,
                            -read_factored_offset(interpreter, false));
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        return set_location(interpreter, number, LOCATION_IS_OFFSET,
                            read_factored_offset(interpreter, opcode == DW_CFA_val_offset_sf));
    case DW_CFA_restore_extended:
        return restore_location(interpreter, number);
    case DW_CFA_undefined:
        return set_location(interpreter, number, LOCATION_UNDEFINED, 0);
    case DW_CFA_same_value:
        return set_location(interpreter, number, LOCATION_UNCHANGED, 0);
    case DW_CFA_register:
        return set_location(interpreter, number, LOCATION_IN_REGISTER, read_uleb128(reader));
    case DW_CFA_expression:
        return set_location(interpreter, number, LOCATION_AT_EXPRESSION, skip_expression(reader));
    case DW_CFA_val_expression:
        return set_location(interpreter, number, LOCATION_IS_EXPRESSION, skip_expression(reader));
    default:
        reader->has_failed = true;
    }
}

static void execute_cfa_instruction(struct interpreter *interpreter, uint8_t opcode)
{
    struct byte_reader *reader = &interpreter->reader;
    struct row *row = &interpreter->row;

    if (opcode == DW_CFA_def_cfa_expression)
        row->cfa = (struct location){LOCATION_IS_EXPRESSION, skip_expression(reader)};
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
        opcode == DW_CFA_def_cfa_register)
        row->cfa = (struct location){LOCATION_IN_REGISTER, read_uleb128(reader)};
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        row->cfa_offset = read_uleb128(reader);
    if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf)
        row->cfa_offset = read_factored_offset(interpreter, true);
}

static void execute_stack_instruction(struct interpreter *interpreter, uint8_t opcode)
{
    if (opcode == DW_CFA_remember_state && interpreter->remembered_count < MAX_REMEMBERED_ROWS)
        interpreter->remembered_rows[interpreter->remembered_count++] = interpreter->row;
    else if (opcode == DW_CFA_restore_state && interpreter->remembered_count)
        interpreter->row = interpreter->remembered_rows[--interpreter->remembered_count];
    else
        interpreter->reader.has_failed = true;
}

static void execute_instruction(struct interpreter *interpreter)
{
    struct byte_reader *reader = &interpreter->reader;
    const struct cie *cie = interpreter->cie;
    uint8_t opcode = (uint8_t)read_unsigned(reader, 1);
    uint8_t operand = opcode & 0x3f;

    switch (opcode & 0xc0 ?: opcode) {
    case DW_CFA_advance_loc:
        interpreter->address += operand * cie->code_alignment;
        return;
    case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
        interpreter->address +=
            read_unsigned(reader, 1U << (opcode - DW_CFA_advance_loc1)) * cie->code_alignment;
        return;
    case DW_CFA_set_loc:
        interpreter->address =
            read_encoded_pointer(reader, cie->pointer_encoding, &interpreter->table->entries,
                                 interpreter->table->address_size);
        return;
    case DW_CFA_offset:
        return set_location(interpreter, operand, LOCATION_AT_OFFSET,
                            read_factored_offset(interpreter, false));
    case DW_CFA_restore:
        return restore_location(interpreter, operand);
    case DW_CFA_def_cfa ... DW_CFA_def_cfa_expression:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_offset_sf:
        return execute_cfa_instruction(interpreter, opcode);
    case DW_CFA_remember_state:
    case DW_CFA_restore_state:
        return execute_stack_instruction(interpreter, opcode);
    case DW_CFA_GNU_args_size:
        read_uleb128(reader);
        return;
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state:
    case CFA_NEGATE_RA_STATE_WITH_PC:
        return;
    default:
        return execute_register_instruction(interpreter, opcode);
    }
}

static bool run_instructions(struct interpreter *interpreter, struct byte_reader instructions,
                             uint64_t last_address)
{
    interpreter->reader = instructions;
    while (byte_reader_has_more(&interpreter->reader) && interpreter->address <= last_address)
        execute_instruction(interpreter);
    return !interpreter->reader.has_failed;
}

static void add_operation(struct expression *expression, uint8_t atom, uint64_t number)
{
    expression_append(expression, (Dwarf_Op){.atom = atom, .number = number});
}

static void add_stored_operations(struct expression *expression, const struct cfi_table *table,
                                  uint64_t offset)
{
    struct byte_reader reader =
        byte_reader_create(table->entries.bytes, table->entries.size, offset);

    expression_decode(expression, byte_reader_split(&reader, read_uleb128(&reader)));
}

static struct expression create_expression(const struct cfi_table *table, struct location location)
{
    struct expression expression = {0};

    if (location.type == LOCATION_IN_REGISTER) {
        add_operation(&expression, DW_OP_regx, location.operand);
        return expression;
    }
    add_operation(&expression, DW_OP_call_frame_cfa, 0);
    if (location.type == LOCATION_IS_OFFSET)
        add_operation(&expression, DW_OP_plus_uconst, location.operand);
    else
        add_stored_operations(&expression, table, location.operand);
    if (location.type != LOCATION_AT_EXPRESSION)
        add_operation(&expression, DW_OP_stack_value, 0);
    return expression;
}

static void add_saved_register(struct frame_rule *rule, const struct interpreter *interpreter,
                               uint8_t column)
{
    struct location location = interpreter->row.columns[column];
    struct saved_register saved = {.column = column};

    if (location.type == LOCATION_UNCHANGED || location.type == LOCATION_UNDEFINED)
        return;
    /* Every step sets the sp to the CFA. */
    if (location.type == LOCATION_IS_OFFSET && !location.operand && column == interpreter->abi->sp)
        return;
    if (location.type == LOCATION_AT_OFFSET)
        saved.offset = (int32_t)location.operand;
    else
        saved.expression = create_expression(interpreter->table, location);
    const Dwarf_Op *ops = saved.expression.ops;
    if (saved.expression.count > 1 && ops[1].atom == DW_OP_const4u &&
        ops[1].number == DEX_PC_MARKER)
        rule->dex_pc = saved.expression;
    rule->saved[rule->saved_count++] = saved;
}

static struct frame_rule *convert_row(const struct interpreter *interpreter)
{
    const struct row *row = &interpreter->row;
    bool is_expression = row->cfa.type == LOCATION_IS_EXPRESSION;

    if (!is_expression &&
        (row->cfa.type != LOCATION_IN_REGISTER || row->cfa.operand >= REGISTER_COUNT))
        return NULL;
    struct frame_rule *rule = frame_rule_new();
    uint8_t return_column = get_column(interpreter, interpreter->cie->return_column);

    rule->is_signal_frame = interpreter->cie->is_signal_frame;
    rule->is_outermost = row->columns[return_column].type == LOCATION_UNDEFINED;
    if (is_expression) {
        add_stored_operations(&rule->expression, interpreter->table, row->cfa.operand);
    } else {
        rule->base = (uint8_t)row->cfa.operand;
        rule->offset = (int32_t)row->cfa_offset;
    }
    for (uint8_t column = 0; column <= RETURN_ADDRESS_COLUMN; column++)
        add_saved_register(rule, interpreter, column);
    return frame_rule_shrink(rule);
}

struct frame_rule *cfi_program_compute_rule(const struct cfi_table *table, const struct fde *fde,
                                            uint64_t address, const struct abi *abi)
{
    struct interpreter interpreter = {.table = table, .cie = &fde->cie, .abi = abi};

    if (fde->cie.return_column >= NO_REGISTER ||
        !run_instructions(&interpreter, fde->cie.instructions, UINT64_MAX))
        return NULL;
    interpreter.initial_row = interpreter.row;
    interpreter.address = fde->start;
    if (!run_instructions(&interpreter, fde->instructions, address))
        return NULL;
    return convert_row(&interpreter);
}
