#include "unwind/exidx.h"

#include "base/containers.h"
#include "symbols/module.h"

/* The encodings are those of ARM's Exception Handling ABI, sections 6, 7 and 10.3. */
#define ENTRY_SIZE 8
#define CANNOT_UNWIND 1
#define IS_COMPACT (1U << 31)
#define FINISH 0xb0
#define MOST_OPCODES (3 + 4 * 255)

struct opcodes {
    uint8_t bytes[MOST_OPCODES];
    size_t count;
    size_t next;
};

static const uint8_t *section_bytes(Elf *elf, const char *name, size_t *size, uint32_t *address)
{
    Elf_Scn *section = elf_section_named(elf, name);
    Elf_Data *data = section ? elf_rawdata(section, NULL) : NULL;
    GElf_Shdr header;

    if (!data || !data->d_buf || !gelf_getshdr(section, &header))
        return NULL;
    *size = data->d_size;
    *address = (uint32_t)header.sh_addr;
    return data->d_buf;
}

struct exidx exidx_of(Elf *elf)
{
    struct exidx exidx = {0};

    exidx.table = section_bytes(elf, ".ARM.exidx", &exidx.table_size, &exidx.table_address);
    exidx.extra = section_bytes(elf, ".ARM.extab", &exidx.extra_size, &exidx.extra_address);
    return exidx;
}

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;

    memcpy(&word, bytes, sizeof(word));
    return word;
}

/* A word of the table that is an offset of 31 bits from itself. */
static uint32_t pointed_at(const struct exidx *exidx, size_t at)
{
    uint32_t offset = word_at(exidx->table + at) & ~IS_COMPACT;

    return exidx->table_address + (uint32_t)at + (offset | (offset << 1 & IS_COMPACT));
}

static void add_opcodes(struct opcodes *opcodes, uint32_t word, int count)
{
    while (count--)
        opcodes->bytes[opcodes->count++] = (uint8_t)(word >> 8 * count);
}

static bool read_extra(const struct exidx *exidx, uint32_t address, struct opcodes *opcodes)
{
    size_t at = address - exidx->extra_address;

    if (at >= exidx->extra_size || exidx->extra_size - at < sizeof(uint32_t))
        return false;
    size_t words_left = (exidx->extra_size - at) / sizeof(uint32_t) - 1, more = 0;
    const uint8_t *next = exidx->extra + at + sizeof(uint32_t);
    uint32_t first = word_at(exidx->extra + at);

    if (first >> 24 == 0x80) {
        add_opcodes(opcodes, first, 3);
    } else if (first >> 24 == 0x81 || first >> 24 == 0x82) {
        add_opcodes(opcodes, first, 2);
        more = first >> 16 & 0xff;
    } else if (!(first & IS_COMPACT) && words_left--) {
        /* That was the address of a language's own routine, such as C++'s. */
        add_opcodes(opcodes, word_at(next), 3);
        more = word_at(next) >> 24;
        next += sizeof(uint32_t);
    }
    for (size_t i = 0; i < more && more <= words_left; i++)
        add_opcodes(opcodes, word_at(next + i * sizeof(uint32_t)), 4);
    return opcodes->count && more <= words_left;
}

static uint8_t next_opcode(struct opcodes *opcodes)
{
    return opcodes->next < opcodes->count ? opcodes->bytes[opcodes->next++] : FINISH;
}

static uint32_t next_uleb128(struct opcodes *opcodes)
{
    uint32_t value = 0;
    uint8_t byte = 0x80;

    for (int shift = 0; shift < 32 && byte & 0x80; shift += 7) {
        byte = next_opcode(opcodes);
        value |= (uint32_t)(byte & 0x7f) << shift;
    }
    return value;
}

/* Returns false for an opcode that is reserved, or that forbids unwinding. */
static bool execute(uint8_t opcode, struct opcodes *opcodes, struct arm_frame *frame)
{
    uint32_t *sp = &frame->values[ARM_SP].offset, mask;

    switch (opcode) {
    case 0x00 ... 0x3f:
        *sp += 4U * opcode + 4;
        return true;
    case 0x40 ... 0x7f:
        *sp -= 4U * (opcode & 0x3f) + 4;
        return true;
    case 0x80 ... 0x8f:
        mask = (opcode & 0xfU) << 12 | (uint32_t)next_opcode(opcodes) << 4;
        arm_frame_pop(frame, mask);
        return mask;
    case 0x90 ... 0x9c:
    case 0x9e:
        frame->values[ARM_SP] = frame->values[opcode & 0xf];
        return true;
    case 0xa0 ... 0xaf:
        arm_frame_pop(frame, ((2U << (opcode & 7)) - 1) << 4 | (opcode & 8 ? 1U << ARM_LR : 0));
        return true;
    case 0xb1:
        mask = next_opcode(opcodes);
        arm_frame_pop(frame, mask);
        return mask && mask <= 0xf;
    case 0xb2:
        *sp += 0x204 + 4 * next_uleb128(opcodes);
        return true;
    /* Floating-point registers, of which the first two forms have a word of padding. */
    case 0xb3:
    case 0xc8 ... 0xc9:
        *sp += 8U * (next_opcode(opcodes) & 0xf) + (opcode == 0xb3 ? 12 : 8);
        return true;
    case 0xb8 ... 0xbf:
    case 0xd0 ... 0xd7:
        *sp += 8U * (opcode & 7) + (opcode < 0xd0 ? 12 : 8);
        return true;
    default:
        return false;
    }
}

struct frame_rule *exidx_rule_at(const struct exidx *exidx, uint32_t address)
{
    size_t low = 0, high = exidx->table_size / ENTRY_SIZE;
    struct arm_frame frame = arm_frame_begin();
    struct opcodes opcodes = {0};

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (pointed_at(exidx, middle * ENTRY_SIZE) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    size_t at = low * ENTRY_SIZE - sizeof(uint32_t);
    uint32_t entry = low ? word_at(exidx->table + at) : CANNOT_UNWIND;

    if (entry >> 24 == 0x80)
        add_opcodes(&opcodes, entry, 3);
    else if (entry == CANNOT_UNWIND || entry & IS_COMPACT ||
             !read_extra(exidx, pointed_at(exidx, at), &opcodes))
        return NULL;
    for (uint8_t opcode; (opcode = next_opcode(&opcodes)) != FINISH;) {
        if (!execute(opcode, &opcodes, &frame))
            return NULL;
    }
    return arm_frame_rule(&frame);
}
