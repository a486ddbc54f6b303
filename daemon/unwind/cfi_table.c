#include "unwind/cfi_table.h"

#include <dwarf.h>
#include <sys/param.h>

#include "base/containers.h"
#include "base/units.h"

constexpr size_t MAX_LENGTH_FIELD_SIZE = 12;
/* Real ones have at most six letters. Each FDE has its CIE parsed, so that must take little time.
 */
constexpr size_t MAX_CIE_HEADER_SIZE = 128;
constexpr size_t SEARCH_TABLE_ROW_SIZE = 8;
/* While a compressed table is indexed, no more than about this much of it is in memory. */
constexpr size_t INDEXING_WINDOW_SIZE = 256 * KIB;

/* The part that a CIE and an FDE share. */
struct entry {
    struct byte_reader
        body; /* after the CIE id or pointer; its size is where the next one begins */
    bool is_cie;
    uint64_t cie_offset;
};

uint64_t read_encoded_pointer(struct byte_reader *reader, uint8_t encoding,
                              const struct section *section, size_t address_size)
{
    uint64_t base = section->address;
    uint64_t value = 0;

    if ((encoding & 0x70) == DW_EH_PE_pcrel)
        base += reader->offset;
    else if ((encoding & 0x70) == DW_EH_PE_absptr)
        base = 0;
    else if ((encoding & 0x70) != DW_EH_PE_datarel)
        reader->has_failed = true;

    switch (encoding & 0xf) {
    case DW_EH_PE_absptr:
        value = read_unsigned(reader, address_size);
        break;
    case DW_EH_PE_uleb128:
        value = read_uleb128(reader);
        break;
    case DW_EH_PE_sleb128:
        value = (uint64_t)read_sleb128(reader);
        break;
    case DW_EH_PE_udata2 ... DW_EH_PE_udata8:
        value = read_unsigned(reader, 1U << ((encoding & 7) - 1));
        break;
    case DW_EH_PE_sdata2 ... DW_EH_PE_sdata8:
        value = (uint64_t)read_signed(reader, 1U << ((encoding & 7) - 1));
        break;
    default:
        reader->has_failed = true;
    }
    return address_size == 4 ? (uint32_t)(base + value) : base + value;
}

/* Returns false if the entry's length is damaged. Padding gives an entry whose body has failed. */
static bool read_entry(const struct cfi_table *table, uint64_t offset, struct entry *entry)
{
    struct byte_reader reader =
        byte_reader_create(table->entries.bytes, table->entries.size, offset);
    size_t id_size;

    if (!byte_reader_has_more(&reader) ||
        !mini_elf_load_bytes(table->mini, reader.bytes + offset,
                             MIN(MAX_LENGTH_FIELD_SIZE, reader.size - offset)))
        return false;
    uint64_t length = read_dwarf_length(&reader, &id_size);
    entry->body = byte_reader_split(&reader, length);
    uint64_t id_offset = entry->body.offset;
    if (reader.has_failed || !mini_elf_load_bytes(table->mini, reader.bytes + id_offset, length))
        return false;
    int64_t id = read_signed(&entry->body, id_size);
    entry->is_cie = id == (table->is_eh_frame ? 0 : -1);
    entry->cie_offset = table->is_eh_frame ? id_offset - (uint64_t)id : (uint64_t)id;
    return true;
}

static bool read_augmentation(const struct cfi_table *table, const char *letters,
                              struct byte_reader *header, struct cie *cie)
{
    struct byte_reader data = {0};

    cie->has_augmentation_data = *letters == 'z';
    if (cie->has_augmentation_data) {
        data = byte_reader_split(header, read_uleb128(header));
        letters++;
    }
    for (; *letters; letters++) {
        if (*letters == 'R') {
            cie->pointer_encoding = (uint8_t)read_unsigned(&data, 1);
        } else if (*letters == 'L') {
            byte_reader_skip(&data, 1);
        } else if (*letters == 'P') {
            uint8_t encoding = (uint8_t)read_unsigned(&data, 1);

            read_encoded_pointer(&data, encoding, &table->entries, table->address_size);
        } else if (*letters == 'S') {
            cie->is_signal_frame = true;
        } else if (*letters != 'B' && *letters != 'G') {
            /* Those two mark arm64's second signing key and a tagged frame, and have no data. */
            return cie->has_augmentation_data && !data.has_failed;
        }
    }
    return !data.has_failed;
}

static bool read_cie(const struct cfi_table *table, uint64_t offset, struct cie *cie)
{
    struct entry entry;

    if (!read_entry(table, offset, &entry) || !entry.is_cie)
        return false;
    struct byte_reader header = entry.body;
    header.size = MIN(header.size, header.offset + MAX_CIE_HEADER_SIZE);
    uint64_t version = read_unsigned(&header, 1);
    const char *augmentation = read_string(&header);

    *cie = (struct cie){.pointer_encoding = DW_EH_PE_absptr};
    /* Version 4 adds the sizes of an address and of a segment selector. */
    if (version == 4)
        byte_reader_skip(&header, 2);
    cie->code_alignment = read_uleb128(&header);
    cie->data_alignment = (uint64_t)read_sleb128(&header);
    cie->return_column = version == 1 ? read_unsigned(&header, 1) : read_uleb128(&header);
    if (!read_augmentation(table, augmentation, &header, cie))
        return false;
    cie->instructions = byte_reader_create(header.bytes, entry.body.size, header.offset);
    return !header.has_failed && version >= 1 && version <= 4;
}

/* `fde` has its CIE already. */
static bool read_fde_body(const struct cfi_table *table, struct byte_reader body, struct fde *fde)
{
    uint8_t encoding = fde->cie.pointer_encoding;

    fde->start = read_encoded_pointer(&body, encoding, &table->entries, table->address_size);
    fde->size = read_encoded_pointer(&body, encoding & 0xf, &table->entries, table->address_size);
    if (fde->cie.has_augmentation_data)
        byte_reader_skip(&body, read_uleb128(&body));
    fde->instructions = body;
    return !body.has_failed;
}

static bool read_fde_for(const struct cfi_table *table, uint64_t offset, uint64_t address,
                         struct fde *fde)
{
    struct entry entry;

    return read_entry(table, offset, &entry) && !entry.is_cie &&
           read_cie(table, entry.cie_offset, &fde->cie) && read_fde_body(table, entry.body, fde) &&
           address - fde->start < fde->size;
}

/* Returns the offset of the last FDE that starts at or before `address`, or UINT64_MAX. */
static uint64_t search_header_table(const struct cfi_table *table, uint64_t address)
{
    constexpr uint8_t row_encoding = DW_EH_PE_datarel | DW_EH_PE_sdata4;
    const struct section *section = &table->search_table;
    struct byte_reader header = byte_reader_create(section->bytes, section->size, 1);
    uint8_t pointer_encoding = (uint8_t)read_unsigned(&header, 1);
    uint8_t count_encoding = (uint8_t)read_unsigned(&header, 1);
    uint64_t fde_offset = UINT64_MAX;

    if (read_unsigned(&header, 1) != row_encoding)
        return fde_offset;
    read_encoded_pointer(&header, pointer_encoding, section, table->address_size);
    uint64_t high = read_encoded_pointer(&header, count_encoding, section, table->address_size);
    high = MIN(high, (header.size - header.offset) / SEARCH_TABLE_ROW_SIZE);
    for (uint64_t low = 0; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        struct byte_reader row = header;

        byte_reader_skip(&row, middle * SEARCH_TABLE_ROW_SIZE);
        if (read_encoded_pointer(&row, row_encoding, section, table->address_size) > address) {
            high = middle;
            continue;
        }
        low = middle + 1;
        fde_offset = read_encoded_pointer(&row, row_encoding, section, table->address_size) -
                     table->entries.address;
    }
    return fde_offset;
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct fde_index_entry *)left)->start,
                   ((const struct fde_index_entry *)right)->start);
}

static void build_index(struct cfi_table *table)
{
    uint64_t cie_offset = UINT64_MAX;
    size_t window_start = 0;
    size_t previous_window_start = 0;
    bool has_cie = false;
    bool is_sorted = true;
    struct entry entry;
    struct fde fde;

    for (size_t offset = 0; offset < UINT32_MAX && read_entry(table, offset, &entry);
         offset = entry.body.size) {
        if (entry.is_cie || entry.body.has_failed)
            continue;
        if (entry.cie_offset != cie_offset)
            has_cie = read_cie(table, entry.cie_offset, &fde.cie);
        cie_offset = entry.cie_offset;
        /* The entry of a function that the linker dropped stays behind, with address 0. */
        if (has_cie && read_fde_body(table, entry.body, &fde) && fde.start && fde.size) {
            is_sorted &= !table->index || arrlast(table->index).start <= fde.start;
            arrput(table->index, ((struct fde_index_entry){fde.start, MIN(fde.size, UINT32_MAX),
                                                           (uint32_t)offset}));
        }
        if (offset - window_start <= INDEXING_WINDOW_SIZE)
            continue;
        /* Two windows, so that the block that straddles their border is freed too. */
        mini_elf_unload_bytes(table->mini, table->entries.bytes + previous_window_start,
                              offset - previous_window_start);
        previous_window_start = window_start;
        window_start = offset;
    }
    if (!is_sorted)
        array_sort(table->index, compare_starts);
    table->is_indexed = true;
}

static int compare_address(const void *key, const void *element)
{
    const struct fde_index_entry *entry = element;
    uint64_t address = *(const uint64_t *)key;

    return address < entry->start ? -1 : address - entry->start >= entry->size;
}

bool cfi_table_find_fde(struct cfi_table *table, uint64_t address, struct fde *fde)
{
    if (read_fde_for(table, search_header_table(table, address), address, fde))
        return true;
    /* Some linkers write a search table that is empty or wrong. */
    if (!table->is_indexed)
        build_index(table);
    if (!table->index)
        return false;
    const struct fde_index_entry *entry = bsearch(&address, table->index, arrlenu(table->index),
                                                  sizeof(*table->index), compare_address);
    return entry && read_fde_for(table, entry->offset, address, fde);
}

void cfi_table_free(struct cfi_table *table)
{
    section_free(&table->entries);
    section_free(&table->search_table);
    arrfree(table->index);
}
