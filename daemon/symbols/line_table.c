#include "symbols/line_table.h"

#include <dwarf.h>

struct line_header {
    uint64_t version;
    size_t offset_size;
    uint64_t instruction_size;
    int64_t line_base;
    uint64_t line_range;
    uint64_t opcode_base;
    struct byte_reader operand_counts; /* of the standard opcodes, from opcode 1 on */
    struct byte_reader file_table;
};

struct line_machine {
    struct line_header header;
    struct byte_reader program;
    struct line_row current;
    struct line_row previous; /* it ends where the next row begins */
    bool has_previous;
    bool is_sequence_live;
    struct {
        uint64_t key;
    } *sequence_starts;
    struct line_row *rows;
};

static bool read_header(struct line_machine *machine, struct byte_reader reader)
{
    struct line_header *header = &machine->header;
    uint64_t unit_size = read_dwarf_length(&reader, &header->offset_size);
    struct byte_reader *unit = &machine->program;

    *unit = byte_reader_split(&reader, unit_size);
    uint64_t version = read_unsigned(unit, 2);
    /* The sizes of an address and of a segment selector. */
    byte_reader_skip(unit, version >= 5 ? 2 : 0);
    struct byte_reader fields = byte_reader_split(unit, read_unsigned(unit, header->offset_size));
    header->instruction_size = read_unsigned(&fields, 1);
    /* The number of operations in an instruction, from version 4 on, and default_is_stmt. */
    byte_reader_skip(&fields, version >= 4 ? 2 : 1);
    header->line_base = read_signed(&fields, 1);
    header->line_range = read_unsigned(&fields, 1);
    header->opcode_base = read_unsigned(&fields, 1);
    header->operand_counts = byte_reader_split(&fields, header->opcode_base - 1);
    header->file_table = fields;
    header->version = version;
    return !fields.has_failed && version >= 2 && version <= 5 && header->line_range;
}

static void begin_sequence(struct line_machine *machine)
{
    machine->current = (struct line_row){.file_index = 1, .line = 1};
    machine->has_previous = false;
}

/* Functions that the linker has folded into one each keep their sequence. Only the first is used,
 * as only the first function is. Returns false for the others, and for dropped code. */
static bool register_sequence(struct line_machine *machine, uint64_t start)
{
    bool is_first = hmgeti(machine->sequence_starts, start) < 0;

    hmputs(machine->sequence_starts, (typeof(*machine->sequence_starts)){start});
    return is_first && is_live_range((struct address_range){start, start + 1});
}

static void emit_row(struct line_machine *machine)
{
    struct line_row *previous = &machine->previous;
    uint64_t address = machine->current.range.start;

    previous->range.end = address;
    if (!machine->has_previous)
        machine->is_sequence_live = register_sequence(machine, address);
    else if (machine->is_sequence_live && is_live_range(previous->range))
        arrput(machine->rows, *previous);
    *previous = machine->current;
    machine->has_previous = true;
}

static void advance_address(struct line_machine *machine, uint64_t instruction_count)
{
    machine->current.range.start += instruction_count * machine->header.instruction_size;
}

static void execute_extended_opcode(struct line_machine *machine)
{
    struct byte_reader *program = &machine->program;
    struct byte_reader instruction = byte_reader_split(program, read_uleb128(program));
    uint64_t opcode = read_unsigned(&instruction, 1);

    if (opcode == DW_LNE_set_address) {
        machine->current.range.start =
            read_unsigned(&instruction, instruction.size - instruction.offset);
    } else if (opcode == DW_LNE_end_sequence) {
        emit_row(machine);
        begin_sequence(machine);
    }
}

static void skip_operands(struct line_machine *machine, uint64_t opcode)
{
    struct byte_reader counts = machine->header.operand_counts;

    byte_reader_skip(&counts, opcode - 1);
    for (uint64_t count = read_unsigned(&counts, 1); count; count--)
        read_uleb128(&machine->program);
}

static void execute_opcode(struct line_machine *machine)
{
    const struct line_header *header = &machine->header;
    struct byte_reader *program = &machine->program;
    struct line_row *row = &machine->current;
    uint64_t opcode = read_unsigned(program, 1);

    if (opcode >= header->opcode_base) {
        uint64_t special = opcode - header->opcode_base;

        advance_address(machine, special / header->line_range);
        row->line += (uint32_t)header->line_base + (uint32_t)(special % header->line_range);
        return emit_row(machine);
    }
    switch (opcode) {
    case 0:
        return execute_extended_opcode(machine);
    case DW_LNS_copy:
        return emit_row(machine);
    case DW_LNS_advance_pc:
        return advance_address(machine, read_uleb128(program));
    case DW_LNS_const_add_pc:
        return advance_address(machine, (UINT8_MAX - header->opcode_base) / header->line_range);
    case DW_LNS_fixed_advance_pc:
        row->range.start += read_unsigned(program, 2);
        return;
    case DW_LNS_advance_line:
        row->line += (uint32_t)read_sleb128(program);
        return;
    case DW_LNS_set_file:
        row->file_index = (uint32_t)read_uleb128(program);
        return;
    default:
        return skip_operands(machine, opcode);
    }
}

struct line_table line_table_read(const struct dwarf_image *image, uint64_t offset,
                                  const char *build_directory)
{
    const struct section *section = &image->sections[DWARF_LINE];
    struct line_table table = {.files.build_directory = build_directory};
    struct line_machine machine = {0};
    const struct line_header *header = &machine.header;

    if (!read_header(&machine, byte_reader_create(section->bytes, section->size, offset)))
        return table;
    if (header->version >= 5)
        file_table_read_version_5(&table.files, header->file_table, image, header->offset_size);
    else
        file_table_read_version_4(&table.files, header->file_table);
    begin_sequence(&machine);
    while (byte_reader_has_more(&machine.program))
        execute_opcode(&machine);
    hmfree(machine.sequence_starts);
    table.rows = machine.rows;
    ranges_sort(table.rows);
    return table;
}

void line_table_free(struct line_table *table)
{
    arrfree(table->rows);
    file_table_free(&table->files);
}
