#include "symbols/split_unit.h"

#include <dwarf.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/byte_reader.h"
#include "base/text.h"
#include "symbols/files.h"

/* The numbers that a package's index gives its columns (DWARF 5, section 7.3.5.3). */
enum package_column {
    COLUMN_INFO = 1,
    COLUMN_ABBREV = 3,
    COLUMN_STR_OFFSETS = 6,
    COLUMN_RNGLISTS = 8, /* in GNU's version this is of macros, and there are no such lists */
};

struct split_unit {
    Elf *file; /* NULL if the sections are parts of the package's */
    struct dwarf_image image;
    Dwarf_Die root;
    Dwarf_Half version;
    uint8_t address_size;
    uint8_t offset_size;
    uint64_t base_address;
};

void split_context_free(struct split_context *context)
{
    dwarf_image_close(&context->package_image);
    section_free(&context->package_index);
}

/* Returns an empty section if the part is out of bounds. */
static struct section slice_section(const struct section *whole, uint64_t offset, uint64_t size)
{
    if (!whole->bytes || offset > whole->size || size > whole->size - offset)
        return (struct section){0};
    return (struct section){.bytes = whole->bytes + offset, .size = size};
}

/* libdw refuses to read some offsets when it does not know the section, so this reads the bytes. */
static uint64_t read_offset_attribute(const struct dwarf_image *image, Dwarf_Attribute *attribute)
{
    const struct section *info = &image->sections[DWARF_INFO];
    uint8_t offset_size = 0;

    if (!attribute)
        return 0;
    struct byte_reader value =
        byte_reader_create(info->bytes, info->size, (uint64_t)(attribute->valp - info->bytes));
    dwarf_cu_info(attribute->cu, NULL, NULL, NULL, NULL, NULL, NULL, &offset_size);
    return attribute->form == DW_FORM_rnglistx ? read_uleb128(&value)
                                               : read_unsigned(&value, offset_size);
}

static struct section slice_from_attribute(const struct dwarf_image *image,
                                           enum dwarf_section index, Dwarf_Attribute *attribute)
{
    const struct section *whole = &image->sections[index];
    uint64_t offset = read_offset_attribute(image, attribute);

    return slice_section(whole, offset, whole->size - offset);
}

/* Completes the image with the skeleton's share of the library's sections, and finds the unit. */
static bool link_to_skeleton(struct split_unit *unit, const struct split_context *context,
                             Dwarf_Die *skeleton, uint64_t expected_id)
{
    const struct dwarf_image *library = context->skeleton_image;
    Dwarf_Attribute buffer;
    Dwarf_Attribute *address_base = dwarf_attr(skeleton, DW_AT_addr_base, &buffer)
                                        ?: dwarf_attr(skeleton, DW_AT_GNU_addr_base, &buffer);

    unit->image.sections[DWARF_ADDR] = slice_from_attribute(library, DWARF_ADDR, address_base);
    unit->image.sections[DWARF_RANGES] = slice_from_attribute(
        library, DWARF_RANGES, dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &buffer));
    dwarf_lowpc(skeleton, &unit->base_address);
    if (!dwarf_image_open(&unit->image, unit->file ?: context->package))
        return false;
    for (Dwarf_CU *next = NULL;
         !dwarf_get_units(unit->image.dwarf, next, &next, NULL, NULL, NULL, NULL);) {
        uint64_t id;
        uint8_t type;

        if (!dwarf_cu_info(next, &unit->version, &type, &unit->root, NULL, &id, &unit->address_size,
                           &unit->offset_size) &&
            type == DW_UT_split_compile && id == expected_id)
            return true;
    }
    return false;
}

static void reset_unit(struct split_unit *unit)
{
    dwarf_image_close(&unit->image);
    elf_end(unit->file);
    *unit = (struct split_unit){0};
}

static enum dwarf_section get_section_of_column(uint64_t column)
{
    switch (column) {
    case COLUMN_INFO:
        return DWARF_INFO;
    case COLUMN_ABBREV:
        return DWARF_ABBREV;
    case COLUMN_STR_OFFSETS:
        return DWARF_STR_OFFSETS;
    case COLUMN_RNGLISTS:
        return DWARF_RNGLISTS;
    default:
        return DWARF_SECTION_COUNT;
    }
}

/* The index has a header, a table of ids, their row numbers, the columns' numbers, and a table each
 * of offsets and of sizes. */
static bool slice_package(struct split_unit *unit, const struct split_context *context, uint64_t id)
{
    const struct section *sections = context->package_image.sections;
    struct byte_reader index =
        byte_reader_create(context->package_index.bytes, context->package_index.size, 4);
    uint64_t row_size = 4 * read_unsigned(&index, 4);
    uint64_t row_count = read_unsigned(&index, 4);
    uint64_t slot_count = read_unsigned(&index, 4);
    struct byte_reader ids = byte_reader_split(&index, 8 * slot_count);
    struct byte_reader rows = byte_reader_split(&index, 4 * slot_count);
    struct byte_reader columns = byte_reader_split(&index, row_size);
    uint64_t row = 0;

    while (!row && byte_reader_has_more(&ids)) {
        uint64_t candidate = read_unsigned(&rows, 4);

        row = read_unsigned(&ids, 8) == id ? candidate : 0;
    }
    if (!row || row > row_count)
        return false;
    byte_reader_skip(&index, (row - 1) * row_size);
    struct byte_reader sizes = index;
    byte_reader_skip(&sizes, row_count * row_size);
    while (byte_reader_has_more(&columns)) {
        enum dwarf_section section = get_section_of_column(read_unsigned(&columns, 4));
        uint64_t offset = read_unsigned(&index, 4);
        uint64_t size = read_unsigned(&sizes, 4);

        if (section != DWARF_SECTION_COUNT)
            unit->image.sections[section] = slice_section(&sections[section], offset, size);
    }
    unit->image.sections[DWARF_STR] =
        slice_section(&sections[DWARF_STR], 0, sections[DWARF_STR].size);
    return !sizes.has_failed;
}

static bool read_from_package(struct split_unit *unit, struct split_context *context, uint64_t id)
{
    if (!context->is_package_read) {
        context->package_index = section_read(context->package, ".debug_cu_index");
        dwarf_image_read(&context->package_image, context->package, true);
    }
    context->is_package_read = true;
    return slice_package(unit, context, id);
}

static bool read_from_file(struct split_unit *unit, const char *path)
{
    int fd = open_regular(AT_FDCWD, path);

    if (fd < 0)
        return false;
    unit->file = elf_begin(fd, ELF_C_READ, NULL);
    dwarf_image_read(&unit->image, unit->file, true);
    /* A library may have more units than we may have descriptors. */
    elf_cntl(unit->file, ELF_C_FDDONE);
    close(fd);
    return unit->file;
}

/* Where the compiler wrote it, and beside the library. The caller frees the array and its paths. */
static char **list_dwo_paths(const struct split_context *context, Dwarf_Die *skeleton)
{
    Dwarf_Attribute buffer;
    const char *name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &buffer)
                                            ?: dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &buffer));
    const char *build_directory = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &buffer));
    const char *path = context->module_path;
    int directory_length = (int)(text_base_name(path) - path);
    char **paths = NULL;

    if (!name)
        return NULL;
    arrput(paths,
           *name == '/' ? must_strdup(name) : must_format("%s/%s", build_directory ?: ".", name));
    arrput(paths, must_format("%.*s%s", directory_length, path, name));
    arrput(paths, must_format("%.*s%s", directory_length, path, text_base_name(name)));
    return paths;
}

struct split_unit *split_unit_open(struct split_context *context, Dwarf_Die *skeleton)
{
    uint64_t id = 0;
    uint8_t type;

    /* libdw takes a skeleton of GNU's that has children for a split unit. */
    if (dwarf_cu_info(skeleton->cu, NULL, &type, NULL, NULL, &id, NULL, NULL) ||
        (type != DW_UT_skeleton && type != DW_UT_split_compile))
        return NULL;
    struct split_unit *unit = NEW(struct split_unit);
    char **paths = list_dwo_paths(context, skeleton);
    bool is_found =
        read_from_package(unit, context, id) && link_to_skeleton(unit, context, skeleton, id);

    array_for_each (path, paths) {
        if (!is_found) {
            reset_unit(unit);
            is_found = read_from_file(unit, *path) && link_to_skeleton(unit, context, skeleton, id);
        }
        free(*path);
    }
    arrfree(paths);
    if (is_found)
        return unit;
    split_unit_close(unit);
    return NULL;
}

void split_unit_close(struct split_unit *unit)
{
    if (unit)
        reset_unit(unit);
    free(unit);
}

Dwarf_Die split_unit_get_root(const struct split_unit *unit)
{
    return unit->root;
}

static struct byte_reader create_reader(const struct split_unit *unit, enum dwarf_section index,
                                        uint64_t offset)
{
    const struct section *section = &unit->image.sections[index];

    return byte_reader_create(section->bytes, section->size, offset);
}

static uint64_t read_indexed_address(const struct split_unit *unit, struct byte_reader *list)
{
    struct byte_reader addresses =
        create_reader(unit, DWARF_ADDR, read_uleb128(list) * unit->address_size);

    return read_unsigned(&addresses, unit->address_size);
}

/* DWARF 5, section 2.17.3. A split unit has no relocations, and so only these kinds of entry. */
static struct address_range *read_version_5_list(const struct split_unit *unit,
                                                 struct byte_reader list)
{
    struct address_range *ranges = NULL;
    uint64_t base = unit->base_address;

    while (byte_reader_has_more(&list)) {
        uint64_t kind = read_unsigned(&list, 1);
        struct address_range range = {0};

        if (kind == DW_RLE_base_addressx) {
            base = read_indexed_address(unit, &list);
        } else if (kind == DW_RLE_startx_endx) {
            range.start = read_indexed_address(unit, &list);
            range.end = read_indexed_address(unit, &list);
        } else if (kind == DW_RLE_startx_length) {
            range.start = read_indexed_address(unit, &list);
            range.end = range.start + read_uleb128(&list);
        } else if (kind == DW_RLE_offset_pair) {
            range.start = base + read_uleb128(&list);
            range.end = base + read_uleb128(&list);
        } else {
            break;
        }
        arrput(ranges, range);
    }
    return ranges;
}

/* DWARF 4, section 2.17.3. */
static struct address_range *read_version_4_list(const struct split_unit *unit,
                                                 struct byte_reader list)
{
    uint64_t base_selector = unit->address_size == 4 ? UINT32_MAX : UINT64_MAX;
    struct address_range *ranges = NULL;
    uint64_t base = unit->base_address;

    while (byte_reader_has_more(&list)) {
        uint64_t start = read_unsigned(&list, unit->address_size);
        uint64_t end = read_unsigned(&list, unit->address_size);

        if (!start && !end)
            break;
        if (start == base_selector)
            base = end;
        else
            arrput(ranges, ((struct address_range){base + start, base + end}));
    }
    return ranges;
}

struct address_range *split_unit_read_ranges(const struct split_unit *unit, Dwarf_Die *die)
{
    struct address_range *ranges = NULL;
    struct address_range range;
    Dwarf_Attribute attribute;

    if (!dwarf_attr(die, DW_AT_ranges, &attribute)) {
        if (!dwarf_lowpc(die, &range.start) && !dwarf_highpc(die, &range.end))
            arrput(ranges, range);
        return ranges;
    }
    uint64_t offset = read_offset_attribute(&unit->image, &attribute);
    if (unit->version < 5)
        return read_version_4_list(unit, create_reader(unit, DWARF_RANGES, offset));
    if (attribute.form == DW_FORM_rnglistx) {
        uint64_t header_size = unit->offset_size == 4 ? 12 : 20;
        struct byte_reader offsets =
            create_reader(unit, DWARF_RNGLISTS, header_size + offset * unit->offset_size);

        offset = header_size + read_unsigned(&offsets, unit->offset_size);
    }
    return read_version_5_list(unit, create_reader(unit, DWARF_RNGLISTS, offset));
}
