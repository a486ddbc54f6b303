#include "symbols/debug_info.h"

#include <dwarf.h>

#include "base/byte_reader.h"
#include "base/text.h"
#include "symbols/line_table.h"
#include "symbols/split_unit.h"

#define MAX_SCOPE_DEPTH 256
/* An inlined function refers to its abstract instance, and that to a declaration. */
constexpr int MAX_REFERENCE_CHAIN = 16;

/* libdw finds a unit by .debug_aranges, which clang does not write, and a function by walking its
 * whole unit each time. So both are indexed here, once. */
struct unit_range {
    struct address_range range;
    size_t unit_index;
};

struct function_range {
    struct address_range range;
    Dwarf_Die die;
};

struct unit {
    Dwarf_Die die;
    bool is_loaded; /* the other fields are filled for the first address in the unit */
    struct split_unit *split;
    struct function_range *functions;
    struct line_table lines;
};

struct debug_info {
    struct dwarf_image image;
    Elf *supplement;
    struct dwarf_image supplement_image;
    struct split_context split_context;
    struct unit *units;
    struct unit_range *unit_ranges;
};

/* `split` is the unit of `die`, if that is a split one. For the caller to arrfree. */
static struct address_range *read_ranges(const struct split_unit *split, Dwarf_Die *die)
{
    struct address_range *ranges = NULL;
    struct address_range range;
    Dwarf_Addr base;

    if (split)
        return split_unit_read_ranges(split, die);
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0;)
        arrput(ranges, range);
    return ranges;
}

static void index_units(struct debug_info *info)
{
    Dwarf_Die die;

    for (Dwarf_CU *next = NULL;
         !dwarf_get_units(info->image.dwarf, next, &next, NULL, NULL, &die, NULL);) {
        /* libdw clears the DIE of a unit whose version or type it does not know. */
        struct address_range *ranges = die.addr ? read_ranges(NULL, &die) : NULL;

        array_for_each (range, ranges) {
            if (is_live_range(*range))
                arrput(info->unit_ranges, ((struct unit_range){*range, arrlenu(info->units)}));
        }
        if (ranges)
            arrput(info->units, (struct unit){.die = die});
        arrfree(ranges);
    }
    ranges_sort(info->unit_ranges);
}

static Elf *open_companion(int fd)
{
    return fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);
}

struct debug_info *debug_info_new(const struct module *module, const struct module_elf *opened)
{
    Elf *file = module_get_dwarf_file(opened);

    if (!file)
        return NULL;
    struct debug_info *info = NEW(struct debug_info);
    dwarf_image_read(&info->image, file, false);
    if (!dwarf_image_open(&info->image, file)) {
        debug_info_free(info);
        return NULL;
    }
    info->supplement = open_companion(module->supplement_fd);
    dwarf_image_read(&info->supplement_image, info->supplement, false);
    if (dwarf_image_open(&info->supplement_image, info->supplement))
        dwarf_setalt(info->image.dwarf, info->supplement_image.dwarf);
    info->split_context.module_path = module->path;
    info->split_context.skeleton_image = &info->image;
    info->split_context.package = open_companion(module->package_fd);
    index_units(info);
    return info;
}

void debug_info_free(struct debug_info *info)
{
    if (!info)
        return;
    array_for_each (unit, info->units) {
        line_table_free(&unit->lines);
        arrfree(unit->functions);
        split_unit_close(unit->split);
    }
    arrfree(info->units);
    arrfree(info->unit_ranges);
    split_context_free(&info->split_context);
    elf_end(info->split_context.package);
    dwarf_image_close(&info->image);
    dwarf_image_close(&info->supplement_image);
    elf_end(info->supplement);
    free(info);
}

static void index_function(struct unit *unit, Dwarf_Die *die)
{
    struct address_range *ranges = read_ranges(unit->split, die);

    array_for_each (range, ranges) {
        if (is_live_range(*range))
            arrput(unit->functions, ((struct function_range){*range, *die}));
    }
    arrfree(ranges);
}

/* A function may be inside a namespace, a class or, as a lambda is, another function. */
static void index_functions(struct unit *unit, Dwarf_Die root)
{
    Dwarf_Die path[MAX_SCOPE_DEPTH] = {root};
    const void *last_visited = root.addr;
    size_t depth = 0;

    for (;;) {
        if (depth + 1 < MAX_SCOPE_DEPTH && !dwarf_child(&path[depth], &path[depth + 1])) {
            depth++;
        } else {
            while (depth && dwarf_siblingof(&path[depth], &path[depth]))
                depth--;
        }
        /* Damaged sibling links could lead through the same DIEs an exponential number of times. */
        if (!depth || path[depth].addr <= last_visited)
            break;
        last_visited = path[depth].addr;
        if (dwarf_tag(&path[depth]) == DW_TAG_subprogram)
            index_function(unit, &path[depth]);
    }
    ranges_sort(unit->functions);
}

static const char *read_string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static void load_unit(struct debug_info *info, struct unit *unit)
{
    Dwarf_Attribute attribute;
    Dwarf_Word line_offset;

    unit->is_loaded = true;
    unit->split = split_unit_open(&info->split_context, &unit->die);
    /* Without its split unit, a skeleton from -fsplit-dwarf-inlining still has the inlining. */
    index_functions(unit, unit->split ? split_unit_get_root(unit->split) : unit->die);
    if (!dwarf_formudata(dwarf_attr(&unit->die, DW_AT_stmt_list, &attribute), &line_offset))
        unit->lines = line_table_read(&info->image, line_offset,
                                      read_string_attribute(&unit->die, DW_AT_comp_dir));
}

/* Moves `die` to the DIE that it completes. */
static bool follow_origin(const struct debug_info *info, Dwarf_Die *die)
{
    const struct section *section = &info->image.sections[DWARF_INFO];
    Dwarf_Attribute attribute;

    if (!dwarf_attr(die, DW_AT_abstract_origin, &attribute) &&
        !dwarf_attr(die, DW_AT_specification, &attribute))
        return false;
    if (attribute.form != DW_FORM_ref_sup4 && attribute.form != DW_FORM_ref_sup8)
        return dwarf_formref_die(&attribute, die);
    /* libdw 0.188 looks these up in the file itself, instead of in the supplementary one. */
    struct byte_reader value = byte_reader_create(
        section->bytes, section->size, (uintptr_t)attribute.valp - (uintptr_t)section->bytes);
    uint64_t offset = read_unsigned(&value, attribute.form == DW_FORM_ref_sup4 ? 4 : 8);
    return !value.has_failed && dwarf_offdie(info->supplement_image.dwarf, offset, die);
}

static const char *find_function_name(const struct debug_info *info, Dwarf_Die die)
{
    const char *plain = NULL;

    for (int i = 0; i < MAX_REFERENCE_CHAIN; i++) {
        const char *mangled = read_string_attribute(&die, DW_AT_linkage_name)
                                  ?: read_string_attribute(&die, DW_AT_MIPS_linkage_name);

        /* A C function's linkage name is an alias, and less telling than its own. */
        if (mangled && (text_starts_with(mangled, "_Z") || text_starts_with(mangled, "_R")))
            return mangled;
        plain = plain ?: read_string_attribute(&die, DW_AT_name);
        if (!follow_origin(info, &die))
            break;
    }
    return plain;
}

static void set_location(struct source_frame *frame, struct unit *unit, uint64_t file_index,
                         uint64_t line)
{
    frame->file = line ? file_table_get_path(&unit->lines.files, file_index) : NULL;
    frame->line = frame->file ? line : 0;
}

static void set_call_site(struct source_frame *caller, struct unit *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;

    if (!dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) &&
        !dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line))
        set_location(caller, unit, file, line);
}

static bool holds_address(const struct unit *unit, Dwarf_Die *die, uint64_t address)
{
    struct address_range *ranges = read_ranges(unit->split, die);
    bool is_held = false;

    array_for_each (range, ranges)
        is_held |= range->start <= address && address < range->end;
    arrfree(ranges);
    return is_held;
}

static bool enter_child_at(const struct unit *unit, Dwarf_Die *scope, uint64_t address)
{
    for (int last = dwarf_child(scope, scope); !last; last = dwarf_siblingof(scope, scope)) {
        int tag = dwarf_tag(scope);

        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            holds_address(unit, scope, address))
            return true;
    }
    return false;
}

/* Returns at least one frame. */
static struct source_frame *find_functions(const struct debug_info *info, struct unit *unit,
                                           uint64_t address)
{
    const struct function_range *function = ranges_find(unit->functions, address);
    struct source_frame *frames = NULL;

    arrput(frames, (struct source_frame){0});
    if (!function)
        return frames;
    Dwarf_Die scope = function->die;
    frames[0].function = find_function_name(info, scope);
    for (int depth = 0; depth < MAX_SCOPE_DEPTH && enter_child_at(unit, &scope, address); depth++) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        set_call_site(&frames[0], unit, &scope);
        arrins(frames, 0, (struct source_frame){.function = find_function_name(info, scope)});
    }
    return frames;
}

struct source_frame *debug_info_find(struct debug_info *info, uint64_t address)
{
    const struct unit_range *range = info ? ranges_find(info->unit_ranges, address) : NULL;

    if (!range)
        return NULL;
    struct unit *unit = &info->units[range->unit_index];
    if (!unit->is_loaded)
        load_unit(info, unit);
    struct source_frame *frames = find_functions(info, unit, address);
    const struct line_row *row = ranges_find(unit->lines.rows, address);
    if (row)
        set_location(&frames[0], unit, row->file_index, row->line);
    return frames;
}
