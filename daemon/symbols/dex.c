#include "symbols/dex.h"

#include <sys/param.h>

#include "base/containers.h"

/* Offsets in the header. */
enum {
    FILE_SIZE = 0x20,
    HEADER_SIZE = 0x24,
    DATA_OFFSET = 0x6c,
    STANDARD_HEADER_END = 0x70,
    /* Only in a container. */
    CONTAINER_SIZE = 0x70,
    HEADER_OFFSET = 0x74,
    CONTAINER_HEADER_END = 0x78,
    /* Only in CompactDex. */
    DEBUG_OFFSETS = 0x74,
    DEBUG_OFFSETS_INDEX = 0x78,
    DEBUG_INFO_BASE = 0x7c,
    OWNED_DATA_START = 0x80,
    OWNED_DATA_END = 0x84,
};
/* Offsets in the header of each table's count, which its offset follows. */
enum {
    STRINGS = 0x38,
    TYPES = 0x40,
    METHODS = 0x58,
    CLASSES = 0x60
};
enum {
    CLASS_DEF_SIZE = 32,
    CLASS_SOURCE_FILE = 16,
    CLASS_DATA = 24,
    METHOD_ID_SIZE = 8,
    METHOD_NAME = 4
};
enum {
    CODE_DEBUG_INFO = 8,
    CODE_UNIT_COUNT = 12,
    CODE_INSTRUCTIONS = 16
};
enum {
    COMPACT_COUNT_AND_FLAGS = 2,
    COMPACT_INSTRUCTIONS = 4,
    COMPACT_COUNT_SHIFT = 5,
    COMPACT_HAS_LONG_COUNT = 1 << 4,
    METHODS_PER_DEBUG_BLOCK = 16,
};
enum {
    DBG_END,
    DBG_ADVANCE_PC,
    DBG_ADVANCE_LINE,
    DBG_FIRST_SPECIAL = 10,
    DBG_LINE_BASE = -4,
    DBG_LINE_RANGE = 15
};
#define LONGEST_NAME 2048

struct method {
    uint64_t start, end; /* of its instructions */
    uint32_t id;
    uint32_t source_file;
};

struct dex {
    const uint8_t *bytes;
    size_t size;
    bool is_compact;
    /* What is added to a stored offset of a table, and of anything else. A container's offsets
     * count from its start, so there these are negative, modulo 2^64. */
    uint64_t table_base, data_base;
    struct method *methods;
};

/* Past the end there are only zeroes, which end every loop of the format. */
static uint32_t read_number(const struct dex *dex, uint64_t at, size_t size)
{
    uint32_t number = 0;

    if (at < dex->size && dex->size - at >= size)
        memcpy(&number, dex->bytes + at, size);
    return number;
}

static uint32_t read_leb(const struct dex *dex, uint64_t *at, bool is_signed)
{
    uint32_t number = 0, byte = 0x80, shift = 0;

    for (; byte & 0x80 && shift < 32; shift += 7) {
        byte = read_number(dex, (*at)++, 1);
        number |= (byte & 0x7f) << shift;
    }
    return is_signed && shift < 32 && byte & 0x40 ? number | ~0U << shift : number;
}

static struct dex read_header(const uint8_t *bytes, size_t size)
{
    struct dex dex = {.bytes = bytes, .size = size};

    dex.is_compact = size >= DEX_HEADER_SIZE && !memcmp(bytes, "cdex", 4);
    if (dex.is_compact) {
        dex.data_base = read_number(&dex, DATA_OFFSET, 4);
    } else if (read_number(&dex, HEADER_SIZE, 4) >= CONTAINER_HEADER_END) {
        dex.table_base = -(uint64_t)read_number(&dex, HEADER_OFFSET, 4);
        dex.data_base = dex.table_base;
    }
    return dex;
}

/* Where the data with a stored offset is. Returns 0 for offset 0, which means that there is none.
 */
static uint64_t locate_data(const struct dex *dex, uint32_t offset)
{
    return offset ? dex->data_base + offset : 0;
}

/* Where an entry of one of the header's tables is; past the end if there is none. */
static uint64_t entry_at(const struct dex *dex, size_t table, uint64_t index, size_t entry_size)
{
    if (index >= read_number(dex, table, 4))
        return dex->size;
    return dex->table_base + read_number(dex, table + 4, 4) + index * entry_size;
}

static char *read_string(const struct dex *dex, uint32_t index)
{
    uint64_t at = locate_data(dex, read_number(dex, entry_at(dex, STRINGS, index, 4), 4));

    if (!at)
        return NULL;
    read_leb(dex, &at, false);
    size_t room = at < dex->size ? dex->size - at : 0;
    return room ? must_format("%.*s", room < LONGEST_NAME ? (int)room : LONGEST_NAME,
                              dex->bytes + at)
                : NULL;
}

size_t dex_size(const uint8_t header[DEX_HEADER_SIZE])
{
    struct dex dex = read_header(header, DEX_HEADER_SIZE);
    uint64_t size = read_number(&dex, FILE_SIZE, 4);

    /* CompactDex shares only the data of the files before it, and a container of those after it. */
    if (dex.is_compact)
        size = dex.data_base + read_number(&dex, OWNED_DATA_END, 4);
    else if (memcmp(header, "dex\n", 4) != 0)
        return 0;
    else if (read_number(&dex, HEADER_SIZE, 4) >= CONTAINER_HEADER_END)
        size = dex.data_base + read_number(&dex, CONTAINER_SIZE, 4);
    return size >= STANDARD_HEADER_END && size <= UINT32_MAX ? size : 0;
}

struct dex_range dex_get_code_range(const uint8_t header[DEX_HEADER_SIZE])
{
    struct dex dex = read_header(header, DEX_HEADER_SIZE);
    uint64_t size = dex_size(header);

    if (dex.is_compact)
        return (struct dex_range){MIN(dex.data_base + read_number(&dex, OWNED_DATA_START, 4), size),
                                  size};
    return (struct dex_range){0, MIN(read_number(&dex, FILE_SIZE, 4), size)};
}

static void set_instruction_range(const struct dex *dex, uint64_t code, struct method *method)
{
    uint64_t unit_count = read_number(dex, code + CODE_UNIT_COUNT, 4);

    method->start = code + CODE_INSTRUCTIONS;
    if (dex->is_compact) {
        uint32_t count_and_flags = read_number(dex, code + COMPACT_COUNT_AND_FLAGS, 2);

        method->start = code + COMPACT_INSTRUCTIONS;
        unit_count = count_and_flags >> COMPACT_COUNT_SHIFT;
        /* The rest of a long count precedes the code item, with its high half first. */
        if (count_and_flags & COMPACT_HAS_LONG_COUNT)
            unit_count += read_number(dex, code - 4, 2) << 16 | read_number(dex, code - 2, 2);
    }
    method->end = method->start + 2 * unit_count;
}

/* `budget` bounds the work: classes of a hostile file could all share one huge list. */
static void add_methods(struct dex *dex, uint64_t class, size_t *budget)
{
    uint64_t at = locate_data(dex, read_number(dex, class + CLASS_DATA, 4)), counts[4] = {0};

    for (size_t i = 0; at && i < COUNT_OF(counts); i++)
        counts[i] = read_leb(dex, &at, false);
    for (uint64_t i = 0; i < 2 * (counts[0] + counts[1]) && *budget; i++, --*budget)
        read_leb(dex, &at, false);
    for (size_t list = 2; list < COUNT_OF(counts); list++) {
        struct method method = {.source_file = read_number(dex, class + CLASS_SOURCE_FILE, 4)};

        for (uint64_t i = 0; i < counts[list] && *budget; i++, --*budget) {
            method.id += read_leb(dex, &at, false);
            read_leb(dex, &at, false);
            uint64_t code = locate_data(dex, read_leb(dex, &at, false));
            set_instruction_range(dex, code, &method);
            if (code)
                arrput(dex->methods, method);
        }
    }
}

static int compare_methods(const void *left, const void *right)
{
    const struct method *first = left, *second = right;

    return COMPARE(first->start, second->start) ?: COMPARE(first->id, second->id);
}

static int compare_offset(const void *offset, const void *element)
{
    const struct method *method = element;

    return *(const uint64_t *)offset < method->start ? -1
                                                     : *(const uint64_t *)offset >= method->end;
}

struct dex *dex_new(const uint8_t *bytes, size_t size)
{
    struct dex *dex = NEW(struct dex);
    size_t budget = size / 2;

    *dex = read_header(bytes, size);
    for (uint64_t i = 0, class; (class = entry_at(dex, CLASSES, i, CLASS_DEF_SIZE)) < size; i++)
        add_methods(dex, class, &budget);
    array_sort(dex->methods, compare_methods);
    return dex;
}

void dex_free(struct dex *dex)
{
    if (dex)
        arrfree(dex->methods);
    free(dex);
}

/* CompactDex keeps the offsets apart from the code, in blocks. A block has a big-endian mask of the
 * methods that have one, and then each offset as its distance from the one before. */
static uint32_t find_compact_debug_offset(const struct dex *dex, uint32_t method_id)
{
    uint64_t blocks = dex->data_base + read_number(dex, DEBUG_OFFSETS, 4);
    uint64_t index = blocks + read_number(dex, DEBUG_OFFSETS_INDEX, 4);
    uint64_t at =
        blocks + read_number(dex, index + 4ULL * (method_id / METHODS_PER_DEBUG_BLOCK), 4);
    uint32_t mask = __builtin_bswap16((uint16_t)read_number(dex, at, 2));
    uint32_t bit = 1U << method_id % METHODS_PER_DEBUG_BLOCK;
    uint32_t offset = read_number(dex, DEBUG_INFO_BASE, 4);

    if (!(mask & bit))
        return 0;
    at += sizeof(uint16_t);
    for (int count = __builtin_popcount(mask & (2 * bit - 1)); count; count--)
        offset += read_leb(dex, &at, false);
    return offset;
}

static uint64_t locate_debug_info(const struct dex *dex, const struct method *method)
{
    if (dex->is_compact)
        return locate_data(dex, find_compact_debug_offset(dex, method->id));
    return locate_data(dex,
                       read_number(dex, method->start - CODE_INSTRUCTIONS + CODE_DEBUG_INFO, 4));
}

static uint32_t find_line(const struct dex *dex, const struct method *method, uint64_t unit)
{
    /* The operands of the opcodes up to the first special one. */
    static const uint8_t operand_counts[DBG_FIRST_SPECIAL] = {0, 0, 0, 3, 4, 1, 1, 0, 0, 1};
    uint64_t at = locate_debug_info(dex, method), address = 0;

    if (!at)
        return 0;
    uint32_t line = read_leb(dex, &at, false), found = 0;
    for (uint32_t parameters = read_leb(dex, &at, false); parameters && at < dex->size;
         parameters--)
        read_leb(dex, &at, false);
    for (uint32_t opcode; address <= unit && (opcode = read_number(dex, at++, 1)) != DBG_END;) {
        if (opcode == DBG_ADVANCE_PC) {
            address += read_leb(dex, &at, false);
        } else if (opcode == DBG_ADVANCE_LINE) {
            line += read_leb(dex, &at, true);
        } else if (opcode < DBG_FIRST_SPECIAL) {
            for (uint8_t i = 0; i < operand_counts[opcode]; i++)
                read_leb(dex, &at, false);
        } else {
            address += (opcode - DBG_FIRST_SPECIAL) / DBG_LINE_RANGE;
            line += (opcode - DBG_FIRST_SPECIAL) % DBG_LINE_RANGE + (uint32_t)DBG_LINE_BASE;
            found = address <= unit ? line : found;
        }
    }
    return found;
}

/* "Lcom/example/Main;" and "run" make "com.example.Main.run". */
static char *method_name(const struct dex *dex, uint32_t id)
{
    uint64_t entry = entry_at(dex, METHODS, id, METHOD_ID_SIZE);
    uint64_t type = entry_at(dex, TYPES, read_number(dex, entry, 2), 4);
    char *class = entry < dex->size ? read_string(dex, read_number(dex, type, 4)) : NULL;
    char *name = read_string(dex, read_number(dex, entry + METHOD_NAME, 4)), *joined = NULL;

    if (class && name && *class == 'L') {
        for (char *slash = class; (slash = strchr(slash, '/'));)
            *slash = '.';
        joined = must_format("%.*s.%s", (int)strcspn(class + 1, ";"), class + 1, name);
    }
    free(class);
    free(name);
    return joined;
}

/* Methods with equal bytecode may share it. Then this gives the first, or else NULL. */
static const struct method *find_first_sharer(const struct dex *dex, const struct method *method)
{
    const struct method *first = method;

    while (first > dex->methods && first[-1].start == method->start)
        first--;
    return first < &arrlast(dex->methods) && first[1].start == first->start ? first : NULL;
}

bool dex_find(const struct dex *dex, uint64_t offset, struct dex_place *place)
{
    const struct method *method =
        dex->methods
            ? bsearch(&offset, dex->methods, arrlenu(dex->methods), sizeof(*method), compare_offset)
            : NULL;

    const struct method *sharer = method ? find_first_sharer(dex, method) : NULL;

    *place = (struct dex_place){.method = method ? method_name(dex, (sharer ?: method)->id) : NULL};
    if (!method || !place->method)
        return false;
    /* Any of them may be the one that runs. ART marks shared compiled code in the same way. */
    if (sharer) {
        char *marked = must_format("%s [DEDUPED]", place->method);

        free(place->method);
        place->method = marked;
        return true;
    }
    /* ART's switch interpreter gives a method's start wherever it is, so that tells no line. */
    place->line = offset > method->start ? find_line(dex, method, (offset - method->start) / 2) : 0;
    place->file = place->line ? read_string(dex, method->source_file) : NULL;
    /* R8 may strip a method's debug information, and then maps its dex pcs, which ART reports in
     * place of lines. With no file, no view shows this as a line. */
    if (!locate_debug_info(dex, method))
        place->line = (offset - method->start) / 2;
    return true;
}
