#include "space/text_section.h"

#include <inttypes.h>

#include "base/text.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define FAULT_MARKER "--->"
/* Before Linux 4.12, the range of a stack omits its guard page, and "Size:" does not. */
#define STACK_GUARD_KIB 4

static void reject_line(struct section_reader *reader, struct text_line line, const char *problem)
{
    if (!reader->section.map.error)
        reader->section.map.error = must_format("%s, line %zu %s: %.*s", reader->input->path,
                                                line.number, problem, MAX_QUOTE_LENGTH, line.text);
}

static char *format_origin(const struct section_reader *reader)
{
    const char *entry_name = reader->input->entry_name;
    size_t line_number = reader->section.first_line_number;

    if (!entry_name)
        return must_format("line %zu", line_number);
    if (line_number <= 1)
        return must_strdup(entry_name);
    return must_format("%s, line %zu", entry_name, line_number);
}

static bool has_mappings(const struct section *section)
{
    return section->map.snapshot->maps.entries || section->map.snapshot->spans;
}

/* Outside a tombstone's map, a line of a log or a bugreport may look like a mapping by chance. */
static bool should_keep_section(const struct section_reader *reader)
{
    const struct section *section = &reader->section;

    if (has_mappings(section))
        return true;
    if (section->tombstone.heading_line_number || section->showmap.header_line_number)
        return section->map.error;
    return section->map.error && !section->map.is_tombstone && !reader->is_logcat &&
           !reader->is_in_bugreport;
}

void section_reader_flush(struct section_reader *reader)
{
    struct section *section = &reader->section;
    struct saved_map *map = &section->map;

    if (!map->snapshot)
        return;
    if (section->tombstone.heading_line_number && !has_mappings(section))
        saved_map_set_error(map, must_format("%s, line %zu is the heading of a memory map, but no "
                                             "mapping follows it",
                                             reader->input->path,
                                             section->tombstone.heading_line_number));
    while (arrlen(section->higher_entries))
        maps_append(&map->snapshot->maps, arrpop(section->higher_entries));
    arrfree(section->higher_entries);
    if (should_keep_section(reader)) {
        if (section->showmap.header_line_number)
            showmap_finish(&section->showmap, map);
        tombstone_check_figures(&section->tombstone, map);
        if (!map->snapshot->pid && !map->is_tombstone)
            map->snapshot->pid = reader->logging_pid;
        map->origin = format_origin(reader);
        map->is_from_logcat = reader->is_logcat;
        saved_file_add_map(reader->file, map);
    } else if (map->is_tombstone && !reader->is_in_bugreport && !reader->file->absence_reason) {
        reader->file->absence_reason =
            "the crash report has no \"memory map\" section; only the whole tombstone of a native "
            "crash has one, in /data/tombstones or from ApplicationExitInfo";
    }
    saved_map_free(map);
    tombstone_free(&section->tombstone);
    *section = (struct section){0};
}

void section_reader_start(struct section_reader *reader, pid_t pid, const char *name,
                          size_t name_length)
{
    section_reader_flush(reader);
    struct snapshot *snapshot = snapshot_new();
    snapshot->pid = pid;
    snapshot->name = name ? must_format("%.*s", (int)name_length, name) : NULL;
    reader->section.map.snapshot = snapshot;
}

/* An address and a dash, an address cut short, or permissions after something like a range. */
static bool looks_like_mapping(const char *line)
{
    size_t digits = strspn(line, HEX_DIGITS "'");
    const char *second = line + strcspn(line, " \t");

    if (digits >= 8 && (line[digits] == '-' || !line[digits]))
        return true;
    return memchr(line, '-', (size_t)(second - line)) && second - line >= 16 &&
           maps_parse_protection(second + strspn(second, " \t")) >= 0;
}

bool is_section_start(char *message)
{
    struct map_entry entry;

    return text_starts_with(message, "*** *** ***") || text_starts_with(message, "pid: ") ||
           text_starts_with(message, "ABI: '") || text_starts_with(message, "memory map") ||
           maps_parse_line(message, &entry);
}

pid_t find_proc_pid(const char *line)
{
    const char *path = strstr(line, "/proc/");
    char *file_name;

    if (!path)
        return 0;
    unsigned long pid = strtoul(path + strlen("/proc/"), &file_name, 10);
    /* A colon follows the path in an error message. */
    bool is_error = file_name[strcspn(file_name, " :")] == ':';
    return *file_name == '/' && !is_error && pid <= INT32_MAX ? (pid_t)pid : 0;
}

/* A map in which the addresses start over is the next map, if something separates the two. */
static bool starts_next_map(const struct section_reader *reader, const struct map_entry *entry)
{
    const struct section *section = &reader->section;
    const struct map_entry *entries = section->map.snapshot->maps.entries;

    if (!entries || entry->end >= arrlast(entries).end || section->tombstone.heading_line_number)
        return false;
    /* xCrash's ">" refers to the name above it, which belongs to the present map. */
    if (entry->name == arrlast(entries).name)
        return false;
    return reader->is_logcat ||
           (section->has_stack && (section->trailing_line.number || section->is_after_blank_line));
}

/* Some builds of Android 5 list a tombstone's map from the highest address down. Returns false if
 * `entry` breaks the order of the mappings before it. */
static bool append_in_either_order(struct section *section, struct map_entry entry)
{
    struct maps *maps = &section->map.snapshot->maps;
    bool is_descending = section->tombstone.heading_line_number && arrlen(maps->entries) == 1 &&
                         entry.start < entry.end && entry.end <= maps->entries[0].start;

    if (is_descending) {
        arrput(section->higher_entries, maps->entries[0]);
        arrfree(maps->entries);
    } else if (section->higher_entries) {
        return false;
    }
    return maps_append(maps, entry);
}

static void add_mapping(struct section_reader *reader, struct map_entry entry,
                        struct text_line line)
{
    struct section *section = &reader->section;

    if (starts_next_map(reader, &entry))
        section_reader_start(reader, 0, NULL, 0);
    if (!section->first_line_number)
        section->first_line_number = line.number;
    if (section->trailing_line.has_nul_byte)
        reject_line(reader, section->trailing_line, "holds a NUL byte, which no mapping does");
    else if (section->trailing_line.number)
        reject_line(reader, section->trailing_line, "cannot be read as a mapping");
    if (!strcmp(entry.name, "[rollup]"))
        reject_line(reader, line, "is from smaps_rollup, which lists no mappings; save smaps");
    if (!append_in_either_order(section, entry))
        reject_line(reader, line, "is out of order; does the file hold two maps?");
    section->has_stack |= !strcmp(entry.name, "[stack]");
    section->is_after_blank_line = false;
}

/* A "Size:" that differs from the range above it shows that the line of a mapping was lost. */
static void check_smaps_size(struct saved_map *map, struct text_line line)
{
    const struct maps *maps = &map->snapshot->maps;
    uint64_t stated_kib = strtoull(line.text + strlen("Size:"), NULL, 10);
    uint64_t actual_kib = (arrlast(maps->entries).end - arrlast(maps->entries).start) / KIB;

    if (maps->is_last_omitted || stated_kib == actual_kib ||
        stated_kib == actual_kib + STACK_GUARD_KIB)
        return;
    saved_map_set_warning(map, must_format("line %zu states a size of %" PRIu64 " KiB, but the "
                                           "mapping above it has %" PRIu64 " KiB",
                                           line.number, stated_kib, actual_kib));
}

/* Reads a line of /proc/PID/status or /proc/PID/limits. */
static void read_status_line(struct snapshot *snapshot, const char *line)
{
    if (text_starts_with(line, "Threads:"))
        snapshot->thread_count = strtoull(line + strlen("Threads:"), NULL, 10);
    else if (text_starts_with(line, "VmRSS:"))
        snapshot->resident_plus_1 = strtoull(line + strlen("VmRSS:"), NULL, 10) * KIB + 1;
    else if (text_starts_with(line, "Max address space"))
        snapshot->limits.rlimit = parse_soft_limit(line, "Max address space", UNLIMITED);
    else if (text_starts_with(line, "Max stack size"))
        snapshot->stack_rlimit = parse_soft_limit(line, "Max stack size", UNLIMITED);
}

/* In a terminal session, a command or a status file names the process that the next lines are
 * about. */
static void follow_process_change(struct section_reader *reader, const char *line)
{
    pid_t pid = find_proc_pid(line);
    pid_t previous_pid = reader->section.map.snapshot->pid;

    if (text_starts_with(line, "Tgid:"))
        pid = (pid_t)(strtoul(line + strlen("Tgid:"), NULL, 10) & INT32_MAX);
    if (!pid || pid == previous_pid)
        return;
    if (previous_pid || reader->section.has_stack)
        section_reader_start(reader, pid, NULL, 0);
    else
        reader->section.map.snapshot->pid = pid;
}

static void read_process_line(struct section_reader *reader, struct text_line line)
{
    struct section *section = &reader->section;
    size_t heading_line_number = section->tombstone.heading_line_number;

    tombstone_read_line(&section->tombstone, &section->map, line.text, line.number);
    if (section->map.is_tombstone && !section->first_line_number)
        section->first_line_number = line.number;
    if (section->tombstone.is_in_process_status ||
        (!section->map.is_tombstone && !reader->is_logcat))
        read_status_line(section->map.snapshot, line.text);
    if (section->tombstone.heading_line_number != heading_line_number) {
        /* What looked like a map so far was quoted in the abort message. */
        maps_free(&section->map.snapshot->maps);
        free(section->map.error);
        free(section->map.warning);
        section->map.error = section->map.warning = NULL;
        section->trailing_line = (struct text_line){0};
    }
}

static bool is_map_end(const struct section *section, const char *line)
{
    const struct stated_figure *stated_count = &section->tombstone.mapping_count;

    if (!section->tombstone.heading_line_number)
        return false;
    return tombstone_ends_map(line) ||
           (stated_count->line_number &&
            stated_count->value == maps_get_count(&section->map.snapshot->maps));
}

/* Reads a line that is no mapping, and that follows one. */
static void read_line_after_mapping(struct section_reader *reader, struct text_line line)
{
    struct section *section = &reader->section;
    struct saved_map *map = &section->map;

    if (!section->tombstone.heading_line_number &&
        maps_parse_detail(&map->snapshot->maps, line.text)) {
        if (text_starts_with(line.text, "Size:"))
            check_smaps_size(map, line);
    } else if (is_map_end(section, line.text)) {
        map->is_terminated = true;
    } else if (looks_like_mapping(line.text) || text_starts_with(line.text, "Rss:")) {
        reject_line(reader, line, "cannot be read as a mapping");
    } else if (!reader->is_logcat && !section->trailing_line.number) {
        section->trailing_line = line;
    } else if (reader->is_logcat && !section->has_stack && text_starts_with(line.text, "uid=") &&
               strstr(line.text, " expire ")) {
        saved_map_set_warning(
            map, must_format("line %zu states that logd dropped lines of the map", line.number));
    }
}

/* Returns whether the line is a mapping, or a remark among the mappings. */
static bool read_mapping_line(struct section_reader *reader, struct text_line line)
{
    struct map_entry entry;

    if (text_starts_with(line.text, FAULT_MARKER))
        line.text += strlen(FAULT_MARKER);
    if (maps_parse_line(line.text, &entry) ||
        tombstone_parse_mapping(line.text, &reader->section.map.snapshot->maps, &entry)) {
        add_mapping(reader, entry, line);
        return true;
    }
    return tombstone_is_remark(line.text);
}

/* Returns whether the line belongs to a table of showmap. */
static bool read_showmap_line(struct section_reader *reader, struct text_line line)
{
    struct section *section = &reader->section;
    struct showmap header;

    if (section->showmap.header_line_number) {
        if (!showmap_read_line(&section->showmap, &section->map, line.text, line.number))
            reject_line(reader, line, "cannot be read as a row of showmap");
        if (section->showmap.has_total || section->map.error)
            section_reader_flush(reader);
        return true;
    }
    if (!showmap_parse_header(&header, line.text, line.number))
        return false;
    if (has_mappings(section) || section->map.is_tombstone || section->map.error)
        section_reader_start(reader, 0, NULL, 0);
    section->showmap = header;
    section->first_line_number = line.number;
    return true;
}

void section_reader_read_line(struct section_reader *reader, struct text_line line)
{
    struct section *section = &reader->section;

    if (!section->map.snapshot || tombstone_is_next(&section->tombstone, &section->map, line.text))
        section_reader_start(reader, 0, NULL, 0);
    /* A zeroed block of the file replaces any number of mappings, and their line ends too. */
    if (line.has_nul_byte && has_mappings(section) && !section->trailing_line.number)
        section->trailing_line = line;
    if (!*line.text) {
        section->is_after_blank_line = true;
        return;
    }
    if (read_showmap_line(reader, line))
        return;
    if (!section->map.is_terminated && read_mapping_line(reader, line))
        return;
    if (text_starts_with(line.text, "memory map around fault addr"))
        reader->file->absence_reason = "a tombstone of Android 4 lists only the three mappings "
                                       "around the fault address";
    if (!section->map.is_tombstone && !reader->is_logcat)
        follow_process_change(reader, line.text);
    if (has_mappings(section) && !section->map.is_terminated)
        read_line_after_mapping(reader, line);
    else if (!has_mappings(section) && looks_like_mapping(line.text))
        reject_line(reader, line, "cannot be read as a mapping");
    read_process_line(reader, line);
}
