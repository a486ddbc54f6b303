#include "space/tombstone.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/text.h"

#define PAGE_MASK 0xfff
/* VmSize omits the kernel's gate page, and before Linux 4.12 the map omits a stack's guard page. */
#define VM_SIZE_TOLERANCE_KIB 64

void tombstone_free(struct tombstone *tombstone)
{
    hmfree(tombstone->tids);
}

static const char *find_after(const char *line, const char *label)
{
    const char *found = strstr(line, label);

    return found ? found + strlen(label) : NULL;
}

/* Returns the text after `prefix` and its spaces, or NULL if `line` does not start with it. */
static const char *skip_prefix(const char *line, const char *prefix)
{
    if (!text_starts_with(line, prefix))
        return NULL;
    line += strlen(prefix);
    return line + strspn(line, " \t");
}

struct thread_header {
    pid_t pid;
    long tid;
    const char *name, *process_name;
    int name_length, process_name_length;
};

/* "pid: 1, tid: 2, name: worker  >>> com.example <<<" */
static bool parse_thread_header(const char *line, struct thread_header *header)
{
    const char *pid = skip_prefix(line, "pid: ");
    const char *tid = pid ? find_after(line, ", tid: ") : NULL;
    const char *name = tid ? find_after(tid, ", name:") : NULL;
    const char *name_end = name ? strstr(name, " >>> ") : NULL;
    const char *process_name = name_end ? name_end + strlen(" >>> ") : NULL;
    const char *process_name_end = process_name ? strstr(process_name, " <<<") : NULL;

    if (!process_name_end)
        return false;
    name += name < name_end;
    name_end -= name < name_end && name_end[-1] == ' ';
    *header = (struct thread_header){.pid = (pid_t)(strtoul(pid, NULL, 10) & INT32_MAX),
                                     .tid = strtol(tid, NULL, 10),
                                     .name = name,
                                     .process_name = process_name,
                                     .name_length = (int)(name_end - name),
                                     .process_name_length = (int)(process_name_end - process_name)};
    return true;
}

static void add_thread(struct tombstone *tombstone, struct snapshot *snapshot,
                       const struct thread_header *header)
{
    struct thread_info thread = {0};

    if (!tombstone->tids) {
        snapshot->pid = header->pid;
        free(snapshot->name);
        snapshot->name = must_format("%.*s", header->process_name_length, header->process_name);
    }
    if (header->pid != snapshot->pid || hmget(tombstone->tids, header->tid))
        return;
    hmput(tombstone->tids, header->tid, true);
    snprintf(thread.name, sizeof(thread.name), "%.*s", header->name_length, header->name);
    arrput(snapshot->threads, thread);
}

static bool is_banner(const char *line)
{
    return text_starts_with(line, "*** *** ***");
}

static bool is_map_heading(const char *line)
{
    return text_starts_with(line, "memory map:") || text_starts_with(line, "memory map (");
}

bool tombstone_is_next(const struct tombstone *tombstone, const struct saved_map *map,
                       const char *line)
{
    struct thread_header header;

    if (is_banner(line))
        return true;
    if (!tombstone->heading_line_number)
        return false;
    return is_map_heading(line) || (tombstone->tids && parse_thread_header(line, &header) &&
                                    header.pid != map->snapshot->pid);
}

static void read_figure(struct stated_figure *figure, const char *text, size_t line_number)
{
    if (text && isdigit((unsigned char)*text))
        *figure = (struct stated_figure){strtoull(text, NULL, 10), line_number};
}

/* "Build fingerprint: 'brand/product/device:RELEASE/id/...'" */
static void read_release(struct tombstone *tombstone, const char *fingerprint)
{
    const char *release = find_after(fingerprint, ":");

    if (release && isdigit((unsigned char)*release))
        tombstone->is_before_android_9 = strtoul(release, NULL, 10) < 9;
}

static void read_header_line(struct tombstone *tombstone, struct saved_map *map, const char *line)
{
    const char *fingerprint = skip_prefix(line, "Build fingerprint:");
    const char *abi = skip_prefix(line, "ABI: '");
    const char *time = skip_prefix(line, "Timestamp:") ?: skip_prefix(line, "Crash time: '");

    if (fingerprint)
        read_release(tombstone, fingerprint);
    if (abi) {
        map->snapshot->is_arm = text_starts_with(abi, "arm");
        map->snapshot->bits = strstr(abi, "64") ? 64 : 0;
    }
    if (time && !map->crash_time) {
        map->crash_time = must_format("%.*s", (int)strcspn(time, "'"), time);
        /* Android 10 added the line, and a custom ROM may keep an older release's fingerprint. */
        tombstone->is_before_android_9 = false;
    }
}

static void read_xcrash_line(struct tombstone *tombstone, struct snapshot *snapshot,
                             const char *line, size_t line_number)
{
    const char *total = skip_prefix(line, "TOTAL SIZE:");
    const char *other_thread_count =
        skip_prefix(line, "total threads (exclude the crashed thread):");

    if (total)
        read_figure(&tombstone->total_kib, find_after(total, "("), line_number);
    if (other_thread_count)
        snapshot->thread_count = strtoull(other_thread_count, NULL, 10) + 1;
    read_figure(&tombstone->dumped_thread_count, skip_prefix(line, "dumped threads:"), line_number);
    if (text_starts_with(line, "Process Status (") || text_starts_with(line, "Process Limits ("))
        tombstone->is_in_process_status = true;
    else if (!strcmp(line, "-"))
        tombstone->is_in_process_status = false;
    else if (tombstone->is_in_process_status)
        read_figure(&tombstone->vm_size_kib, skip_prefix(line, "VmSize:"), line_number);
}

void tombstone_read_line(struct tombstone *tombstone, struct saved_map *map, const char *line,
                         size_t line_number)
{
    struct thread_header header;
    const char *open_path = skip_prefix(line, "fd ") ? find_after(line, ": ") : NULL;

    if (is_banner(line)) {
        map->is_tombstone = true;
    } else if (is_map_heading(line)) {
        map->is_tombstone = true;
        tombstone->heading_line_number = line_number;
        read_figure(&tombstone->mapping_count, skip_prefix(line, "memory map ("), line_number);
        /* Android 8.1 added the count, one release before the fork. xCrash states none. */
        map->may_be_forked_copy =
            tombstone->mapping_count.line_number && !tombstone->is_before_android_9;
    } else if (parse_thread_header(line, &header)) {
        map->is_tombstone = true;
        add_thread(tombstone, map->snapshot, &header);
    } else if (open_path) {
        saved_map_add_open_file(map, open_path, strcspn(open_path, " "));
    } else if (!tombstone->tids && !tombstone->heading_line_number) {
        read_header_line(tombstone, map, line);
    } else {
        read_xcrash_line(tombstone, map->snapshot, line, line_number);
    }
}

static void check_figure(struct saved_map *map, struct stated_figure stated, uint64_t actual,
                         uint64_t tolerance, const char *description)
{
    uint64_t difference = MAX(stated.value, actual) - MIN(stated.value, actual);

    if (stated.line_number && difference > tolerance)
        saved_map_set_warning(map,
                              must_format("line %zu states another %s than the file holds: "
                                          "%" PRIu64 ", not %" PRIu64,
                                          stated.line_number, description, stated.value, actual));
}

void tombstone_check_figures(const struct tombstone *tombstone, struct saved_map *map)
{
    const struct snapshot *snapshot = map->snapshot;
    uint64_t total_kib = 0;

    array_for_each (entry, snapshot->maps.entries)
        total_kib += (entry->end - entry->start) / KIB;
    check_figure(map, tombstone->mapping_count, maps_get_count(&snapshot->maps), 0,
                 "number of mappings");
    check_figure(map, tombstone->total_kib, total_kib, 0, "total size in KiB");
    check_figure(map, tombstone->vm_size_kib, total_kib, VM_SIZE_TOLERANCE_KIB, "VmSize in KiB");
    check_figure(map, tombstone->dumped_thread_count, MAX(arrlenu(snapshot->threads), 1) - 1, 0,
                 "number of dumped threads");
}

/* debuggerd writes a 64-bit address as two halves with a quote between them. */
static bool take_address(char **at, char then, uint64_t *address)
{
    if (!isxdigit((unsigned char)**at))
        return false;
    *address = strtoull(*at, at, 16);
    if (**at == '\'')
        *address = *address << 32 | strtoull(*at + 1, at, 16);
    if (**at != then)
        return false;
    ++*at;
    return true;
}

/* The offset and the size in hexadecimal; on Android 5, only the size, in decimal. */
static char *skip_sizes(char *at, struct map_entry *entry)
{
    uint64_t size = entry->end - entry->start;
    char *end;

    entry->offset = strtoull(at, &end, 16);
    if (end != at && strtoull(end, &end, 16) == size && (!*end || isspace((unsigned char)*end)))
        return end;
    entry->offset = 0;
    uint64_t decimal_size = strtoull(at, &end, 10);
    /* A 32-bit debuggerd prints 2 GiB and more as a negative number. */
    if (at[strspn(at, " ")] == '-')
        decimal_size &= UINT32_MAX;
    return end != at && decimal_size == size && (!*end || isspace((unsigned char)*end)) ? end
                                                                                        : NULL;
}

static void cut_at(char *name, const char *remark)
{
    char *found = strstr(name, remark);

    if (found)
        found[found > name && found[-1] == ' ' ? -1 : 0] = '\0';
}

bool tombstone_parse_mapping(char *line, const struct maps *earlier, struct map_entry *entry)
{
    *entry = (struct map_entry){0};
    if (!take_address(&line, '-', &entry->start) || !take_address(&line, ' ', &entry->end))
        return false;
    /* debuggerd gives the last byte, xCrash the one after it. */
    entry->end += (entry->end & PAGE_MASK) == PAGE_MASK;
    line += strspn(line, " ");
    entry->protection = maps_parse_protection(line);
    char *name =
        entry->protection >= 0 && entry->start <= entry->end ? skip_sizes(line + 3, entry) : NULL;
    if (!name)
        return false;

    name += strspn(name, " \t");
    cut_at(name, "(BuildId: ");
    cut_at(name, "(load bias 0x");
    cut_at(name, "(load base 0x");
    entry->name = !strcmp(name, ">") && earlier->entries ? arrlast(earlier->entries).name : name;
    return true;
}

bool tombstone_is_remark(const char *line)
{
    return text_starts_with(line, "Fault address falls at") || text_starts_with(line, "VmFlags:");
}

bool tombstone_ends_map(const char *line)
{
    return text_starts_with(line, "TOTAL SIZE:") || text_starts_with(line, "--- ---") ||
           text_starts_with(line, "---------") || !strcmp(line, "open files:") ||
           !strcmp(line, "logcat:");
}
