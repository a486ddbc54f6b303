#include "space/showmap.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "space/regions.h"
#include "space/span.h"

/* The smallest address space of a 64-bit Android kernel. */
#define ASSUMED_64_BIT_TOP (512 * GIB)
#define MAX_TOTAL_SIZE (1ULL << 57)

struct table_row {
    uint64_t size, resident_size, mapping_count;
    const char *name;
};

bool showmap_parse_header(struct showmap *showmap, const char *line, size_t line_number)
{
    const char *count_column = text_starts_with(line, "size ") ? strstr(line, " # ") : NULL;

    if (!count_column || !strstr(line, " RSS ") || !text_ends_with(line, " object"))
        return false;
    *showmap = (struct showmap){.number_column_count = 1, .header_line_number = line_number};
    for (; line < count_column; line += strspn(line, " ")) {
        line += strcspn(line, " ");
        showmap->number_column_count++;
    }
    return true;
}

static bool parse_row(const struct showmap *showmap, const char *line, struct table_row *row)
{
    for (size_t column = 0; column < showmap->number_column_count; column++) {
        char *end;
        uint64_t number = strtoull(line, &end, 10);

        if (!isdigit((unsigned char)*line) || (*end && *end != ' ') ||
            number > MAX_TOTAL_SIZE / KIB)
            return false;
        if (column == 0)
            row->size = number * KIB;
        else if (column == 1)
            row->resident_size = MIN(number * KIB, row->size);
        row->mapping_count = number;
        line = end + strspn(end, " ");
    }
    row->name = line;
    return row->mapping_count <= INT32_MAX;
}

static uint64_t get_total_size(const struct snapshot *snapshot)
{
    return snapshot->spans ? arrlast(snapshot->spans).end : 0;
}

static void check_total(struct saved_map *map, const struct table_row *total, size_t line_number)
{
    uint64_t size = get_total_size(map->snapshot);
    uint64_t mapping_count = maps_get_count(&map->snapshot->maps);

    if (total->size != size || total->mapping_count != mapping_count)
        saved_map_set_warning(map, must_format("line %zu states %" PRIu64 " KiB in %" PRIu64
                                               " mappings, but the rows "
                                               "above it have %" PRIu64 " KiB in %" PRIu64,
                                               line_number, total->size / 1024,
                                               total->mapping_count, size / 1024, mapping_count));
}

/* The spans are laid end to end from address 0, so that only their sizes have a meaning. */
static void add_row(struct showmap *showmap, struct snapshot *snapshot, const struct table_row *row)
{
    struct classification classification = {REGION_OTHER, LABEL_ANONYMOUS};
    /* Older releases append this to a library's name. */
    if (text_ends_with(row->name, " [bss]"))
        classification = (struct classification){REGION_CODE, LABEL_BSS};
    else if (*row->name && strcmp(row->name, "[anon]") != 0)
        classification = classify_mapping_name(row->name, &snapshot->maps.names);
    struct span span = {.start = get_total_size(snapshot),
                        .end = get_total_size(snapshot) + row->size,
                        .resident = row->resident_size,
                        .label = classification.label,
                        .region = classification.region,
                        .protection = READ_WRITE,
                        .merged_count = (uint32_t)MAX(row->mapping_count, 1) - 1};

    arrput(snapshot->spans, span);
    snapshot->maps.omitted_count += row->mapping_count;
    showmap->has_64_bit_name |= text_ends_with(row->name, "/linker64");
    showmap->has_32_bit_name |= text_ends_with(row->name, "/linker");
}

bool showmap_read_line(struct showmap *showmap, struct saved_map *map, const char *line,
                       size_t line_number)
{
    struct table_row row = {0};

    if (!*line || text_starts_with(line, "-------- ") || text_starts_with(line, "virtual ") ||
        text_starts_with(line, "size "))
        return true;
    if (!parse_row(showmap, line, &row))
        return false;
    if (!strcmp(row.name, "TOTAL")) {
        showmap->has_total = true;
        check_total(map, &row, line_number);
        return true;
    }
    if (get_total_size(map->snapshot) + row.size > MAX_TOTAL_SIZE)
        return false;
    add_row(showmap, map->snapshot, &row);
    return true;
}

void showmap_finish(const struct showmap *showmap, struct saved_map *map)
{
    struct snapshot *snapshot = map->snapshot;

    if (!showmap->has_total)
        saved_map_set_warning(map, must_format("the table at line %zu has no TOTAL row, so it is "
                                               "cut short",
                                               showmap->header_line_number));
    if (showmap->has_64_bit_name || get_total_size(snapshot) > 4 * GIB)
        snapshot->bits = 64;
    else if (showmap->has_32_bit_name)
        snapshot->bits = 32;
    snapshot->limits.top = snapshot->bits == 32 ? 4 * GIB : ASSUMED_64_BIT_TOP;
    if (get_total_size(snapshot) > snapshot->limits.top)
        snapshot->limits.top = 1ULL << 48;
    snapshot->limits.down_from = snapshot->limits.top;
    snapshot->limits.lowest = 0;
    snapshot->has_no_addresses = true;
    snapshot->maps.has_resident = true;
    snapshot_sum_resident(snapshot);
    arrput(map->notes, must_strdup("showmap lists no addresses, so the limit and the gaps are "
                                   "unknown, and nameless stacks count as Other"));
}
