#include "probes/code_references.h"

#include <sys/param.h>

#include "base/containers.h"

constexpr size_t WINDOW_SIZE = 128 * 1024;
/* A Thumb literal lies within this distance of the instruction that loads it. */
constexpr size_t WINDOW_MARGIN = 4096 + 16;
/* A part of an address that was loaded longer ago, in bytes of code, is taken to be dead. */
constexpr uint64_t MAX_SEQUENCE_SIZE = 512;

struct scanner {
    const struct reference_query *query;
    struct code_reference **references;
    uint8_t *window;
    uint64_t window_address;
    size_t window_size;
    /* For each register, the first part of an address, and the instruction that loaded it. */
    struct partial_address {
        uint64_t source, value;
    } registers[REGISTER_COUNT];
};

/* Returns 0 outside the window. */
static uint32_t read_word(const struct scanner *scanner, uint64_t address)
{
    uint64_t offset = address - scanner->window_address;
    uint32_t word = 0;

    if (offset < scanner->window_size)
        memcpy(&word, scanner->window + offset, sizeof(word));
    return word;
}

static uint64_t extend_sign(uint32_t value, unsigned bit_count)
{
    uint64_t sign = 1ULL << (bit_count - 1);

    return ((value & (2 * sign - 1)) ^ sign) - sign;
}

int compare_addresses(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void add_reference(struct scanner *scanner, uint64_t source, uint64_t target,
                          enum reference_kind kind)
{
    const uint64_t *targets = scanner->query->targets;

    target &= abi_of(scanner->query->module->arch)->word_mask;
    if (bsearch(&target, targets, arrlenu(targets), sizeof(*targets), compare_addresses))
        arrput(*scanner->references, ((struct code_reference){source, target, kind}));
}

/* The instruction at `address` adds `addend` to the partial address in a register. */
static void complete_address(struct scanner *scanner, uint64_t address, uint32_t register_number,
                             uint64_t addend)
{
    struct partial_address partial = scanner->registers[register_number];

    if (partial.source && address - partial.source <= MAX_SEQUENCE_SIZE)
        add_reference(scanner, partial.source, partial.value + addend, REFERENCE_ADDRESS);
}

static void scan_x86(struct scanner *scanner, uint64_t address)
{
    uint32_t word = read_word(scanner, address);
    uint8_t opcode = word & 0xff;
    uint8_t operand = word >> 8 & 0xff;
    uint8_t extension = operand >> 3 & 7;
    bool is_indirect_branch = opcode == 0xff && (extension == 2 || extension == 4);
    /* LEA, MOV and CMP. */
    bool has_memory_operand =
        is_indirect_branch || opcode == 0x8d || opcode == 0x8b || opcode == 0x3b || opcode == 0x39;
    bool is_conditional_jump = opcode == 0x0f && (operand & 0xf0) == 0x80;

    if (opcode == 0xe8 || opcode == 0xe9)
        add_reference(scanner, address,
                      address + 5 + extend_sign(read_word(scanner, address + 1), 32),
                      REFERENCE_BRANCH);
    if (!has_memory_operand && !is_conditional_jump)
        return;
    uint64_t displacement = extend_sign(read_word(scanner, address + 2), 32);
    bool is_i386 = scanner->query->module->arch == ARCH_I386;
    enum reference_kind kind = is_indirect_branch ? REFERENCE_BRANCH : REFERENCE_ADDRESS;

    if (is_conditional_jump)
        add_reference(scanner, address, address + 6 + displacement, REFERENCE_BRANCH);
    else if (!is_i386 && (operand & 0xc7) == 0x05)
        add_reference(scanner, address, address + 6 + displacement, kind);
    else if (is_i386 && (operand & 0xc0) == 0x80 && (operand & 7) != 4)
        add_reference(scanner, address, scanner->query->got_address + displacement, kind);
}

static void scan_arm64(struct scanner *scanner, uint64_t address)
{
    uint32_t word = read_word(scanner, address);
    uint32_t destination = word & 31;
    uint32_t base = word >> 5 & 31;
    uint64_t immediate = word >> 10 & 0xfff;
    uint64_t relative = extend_sign((word >> 5 << 2) | (word >> 29 & 3), 21);
    bool is_add = (word & 0xffc00000) == 0x91000000;
    bool is_load = (word & 0xffc00000) == 0xf9400000;

    if ((word & 0x7c000000) == 0x14000000) { /* B and BL */
        add_reference(scanner, address, address + 4 * extend_sign(word, 26), REFERENCE_BRANCH);
    } else if ((word & 0x9f000000) == 0x10000000) { /* ADR */
        add_reference(scanner, address, address + relative, REFERENCE_ADDRESS);
    } else if ((word & 0x9f000000) == 0x90000000) { /* ADRP */
        scanner->registers[destination] =
            (struct partial_address){address, (address & ~0xfffULL) + (relative << 12)};
    } else if (is_add || is_load) {
        complete_address(scanner, address, base, is_add ? immediate : 8 * immediate);
        scanner->registers[destination].source = 0;
    }
}

/* BL, BLX and the wide B. */
static void scan_thumb_branch(struct scanner *scanner, uint64_t address, uint32_t first,
                              uint32_t second)
{
    uint32_t sign = first >> 10 & 1;
    uint32_t bit_23 = !((second >> 13 & 1) ^ sign);
    uint32_t bit_22 = !((second >> 11 & 1) ^ sign);
    uint32_t offset =
        sign << 24 | bit_23 << 23 | bit_22 << 22 | (first & 0x3ff) << 12 | (second & 0x7ff) << 1;
    uint64_t base = address + 4;

    if (!(second & 0x1000))
        base &= ~3ULL;
    add_reference(scanner, address, base + extend_sign(offset, 25), REFERENCE_BRANCH);
}

/* The immediate of a MOVW or a MOVT. */
static uint32_t get_move_immediate(uint32_t word)
{
    return (word & 0xf) << 12 | (word >> 10 & 1) << 11 | (word >> 28 & 7) << 8 |
           (word >> 16 & 0xff);
}

/* gold's veneer switches to ARM and adds a literal to pc. lld's builds the offset in ip. */
static void scan_thumb_veneer(struct scanner *scanner, uint64_t address, uint32_t word)
{
    if (word == 0x46c04778 && read_word(scanner, address + 4) == 0xe59fc000 &&
        read_word(scanner, address + 8) == 0xe08cf00f) {
        add_reference(scanner, address, address + 16 + read_word(scanner, address + 12),
                      REFERENCE_VENEER);
    } else if ((word & 0x8f00fbf0) == 0x0c00f240 && read_word(scanner, address + 8) == 0x476044fc) {
        uint32_t offset =
            get_move_immediate(read_word(scanner, address + 4)) << 16 | get_move_immediate(word);

        add_reference(scanner, address, address + 12 + offset, REFERENCE_VENEER);
    }
}

/* Position-independent Thumb code loads an offset from a literal pool, and then adds pc to it. */
static void scan_thumb(struct scanner *scanner, uint64_t address)
{
    uint32_t word = read_word(scanner, address);
    uint32_t first = word & 0xffff;
    uint32_t second = word >> 16;
    uint64_t pool = (address + 4) & ~3ULL;

    scan_thumb_veneer(scanner, address, word);
    if ((first & 0xf800) == 0xf000 && second & 0x8000 && second & 0x5000) {
        scan_thumb_branch(scanner, address, first, second);
    } else if ((first & 0xf800) == 0x4800) {
        scanner->registers[first >> 8 & 7] =
            (struct partial_address){address, read_word(scanner, pool + 4ULL * (first & 0xff))};
    } else if ((first & 0xff7f) == 0xf85f) {
        uint64_t literal = first & 0x80 ? pool + (second & 0xfff) : pool - (second & 0xfff);

        scanner->registers[second >> 12] =
            (struct partial_address){address, read_word(scanner, literal)};
    } else if ((first & 0xff78) == 0x4478) {
        complete_address(scanner, address, (first & 7) | (first >> 4 & 8), address + 4);
    }
}

/* Branches in the ARM instruction set, and both forms of a PLT entry. */
static void scan_arm(struct scanner *scanner, uint64_t address)
{
    uint32_t word = read_word(scanner, address);
    uint32_t second = read_word(scanner, address + 4);
    uint32_t third = read_word(scanner, address + 8);
    uint64_t pc = address + 8;

    if ((word & 0xee000000) == 0xea000000) {
        /* BLX has one more bit of offset, since its target is Thumb code. */
        uint64_t halfword = word >> 28 == 0xf ? word >> 23 & 2 : 0;

        add_reference(scanner, address, pc + 4 * extend_sign(word, 24) + halfword,
                      REFERENCE_BRANCH);
    } else if (word >> 8 == 0xe28fc6 && second >> 8 == 0xe28cca && third >> 12 == 0xe5bcf) {
        uint32_t offset = (word & 0xff) << 20 | (second & 0xff) << 12 | (third & 0xfff);

        add_reference(scanner, address, pc + offset, REFERENCE_BRANCH);
    } else if (word == 0xe59fc004 && second == 0xe08cc00f) {
        add_reference(scanner, address, pc + 4 + read_word(scanner, address + 12),
                      REFERENCE_BRANCH);
    }
}

static void scan_range(struct scanner *scanner, uint64_t start, uint64_t end)
{
    switch (scanner->query->module->arch) {
    case ARCH_X86_64:
    case ARCH_I386:
        for (uint64_t address = start; address < end; address++)
            scan_x86(scanner, address);
        break;
    case ARCH_ARM64:
        for (uint64_t address = start; address < end; address += 4)
            scan_arm64(scanner, address);
        break;
    case ARCH_ARM:
        for (uint64_t address = start; address < end; address += 2) {
            scan_thumb(scanner, address);
            if (address % 4 == 0)
                scan_arm(scanner, address);
        }
        break;
    default:
        break;
    }
}

void code_references_find(const struct reference_query *query, struct code_reference **references)
{
    constexpr size_t capacity = WINDOW_SIZE + 2 * WINDOW_MARGIN;
    struct scanner scanner = {.query = query, .references = references};

    if (!query->targets)
        return;
    /* The extra bytes let read_word() read at the window's last byte. */
    scanner.window = must_calloc(capacity + sizeof(uint32_t), 1);
    for (uint64_t offset = 0; offset < query->size; offset += WINDOW_SIZE) {
        uint64_t start = query->start + offset;

        scanner.window_address = start - MIN(offset, WINDOW_MARGIN);
        scanner.window_size =
            module_read_code(query->module, scanner.window_address, scanner.window, capacity);
        if (!scanner.window_size)
            break;
        scan_range(&scanner, start, start + MIN(WINDOW_SIZE, query->size - offset));
    }
    free(scanner.window);
}
