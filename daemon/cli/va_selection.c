#include "cli/va_selection.h"

#include <fnmatch.h>

#include "base/log.h"
#include "model/words.h"

#define MAX_LISTED_COUNT 20

struct candidate {
    const struct saved_map *map;
    size_t number;
    enum risk risk;
    uint64_t used_size;
    double used_share; /* of the address space or of the mapping count, whichever is larger */
};

static bool matches_filter(const struct map_filter *filter, const struct candidate *candidate)
{
    const struct snapshot *snapshot = candidate->map->snapshot;

    if (filter->number && filter->number != candidate->number)
        return false;
    if (filter->pid && filter->pid != snapshot->pid)
        return false;
    return !filter->name_pattern ||
           (snapshot->name && !fnmatch(filter->name_pattern, snapshot->name, 0));
}

static struct candidate assess_map(const struct saved_map *map, size_t number,
                                   const struct thresholds *thresholds)
{
    const struct snapshot *snapshot = map->snapshot;
    struct candidate candidate = {.map = map, .number = number};

    if (map->error)
        return candidate;
    struct room room = room_of(snapshot->spans, &snapshot->limits, maps_get_count(&snapshot->maps));
    candidate.risk = risk_assess(&room, thresholds).risk;
    candidate.used_size = room.used;
    candidate.used_share = (double)room.used / (double)(room.limit ?: 1);
    double mapping_share = (double)room.mappings / (double)room.max_mappings;
    if (mapping_share > candidate.used_share)
        candidate.used_share = mapping_share;
    return candidate;
}

/* Readable maps come first, by risk. Then come crashes, the latest first, and then the fullest of
 * the other processes. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    if (!a->map->error != !b->map->error)
        return a->map->error ? 1 : -1;
    if (a->risk != b->risk)
        return COMPARE(b->risk, a->risk);
    if (a->map->is_tombstone != b->map->is_tombstone)
        return a->map->is_tombstone ? -1 : 1;
    if (a->map->is_tombstone) {
        int order = strcmp(b->map->crash_time ?: "", a->map->crash_time ?: "");

        return order ?: COMPARE(b->number, a->number);
    }
    return COMPARE(b->used_share, a->used_share) ?: COMPARE(b->number, a->number);
}

static void list_candidates(const struct candidate *candidates)
{
    log_info("  %5s %7s %10s  %-8s  %-19s  %s", "Map", "Pid", "Used", "Risk", "Crashed", "Process");
    for (size_t i = 0; i < arrlenu(candidates) && i < MAX_LISTED_COUNT; i++) {
        const struct candidate *candidate = &candidates[i];
        const struct saved_map *map = candidate->map;
        char pid[16] = "-";

        if (map->snapshot->pid)
            snprintf(pid, sizeof(pid), "%d", map->snapshot->pid);
        log_info("  %5zu %7s %10s  %-8s  %-19.19s  %s (%s)", candidate->number, pid,
                 map->error ? "-" : format_size(candidate->used_size).text,
                 map->error ? "damaged" : risk_terms[candidate->risk].key, map->crash_time ?: "-",
                 map->snapshot->name ?: "unnamed", map->origin);
    }
    if (arrlen(candidates) > MAX_LISTED_COUNT)
        log_info("  ... and %zu more", arrlenu(candidates) - MAX_LISTED_COUNT);
}

/* `candidates` are sorted, and the first is readable. */
static const struct saved_map **choose_maps(const struct candidate *candidates, const char *path,
                                            bool selects_all)
{
    const struct saved_map **maps = NULL;
    size_t damaged_count = 0;

    if (arrlen(candidates) > 1 && !selects_all) {
        log_info("%s holds %zu matching maps. This is map %zu; choose with --map, --pid, --name or "
                 "--all.",
                 path, arrlenu(candidates), candidates[0].number);
        list_candidates(candidates);
    }
    array_for_each (candidate, candidates) {
        const struct saved_map *map = candidate->map;

        if (map->error && damaged_count++ < MAX_LISTED_COUNT)
            log_warning("map %zu is left out: %s", candidate->number, map->error);
        if (map->error || (maps && !selects_all))
            continue;
        arrput(maps, map);
        if (map->warning && selects_all)
            log_warning("map %zu: %s", candidate->number, map->warning);
        else if (map->warning)
            log_warning("%s", map->warning);
    }
    return maps;
}

const struct saved_map **select_saved_maps(const struct saved_file *file, const char *path,
                                           const struct map_filter *filter,
                                           const struct thresholds *thresholds)
{
    struct candidate *candidates = NULL, *matches = NULL;
    const struct saved_map **maps = NULL;

    for (size_t i = 0; i < arrlenu(file->maps); i++)
        arrput(candidates, assess_map(&file->maps[i], i + 1, thresholds));
    array_sort(candidates, compare_candidates);
    array_for_each (candidate, candidates) {
        if (matches_filter(filter, candidate))
            arrput(matches, *candidate);
    }
    if (!matches) {
        log_error(0, "no map in %s matches --pid, --name and --map; it holds:", path);
        list_candidates(candidates);
    } else if (matches[0].map->error) {
        log_error(0, "%s", arrlast(matches).map->error);
    } else {
        maps = choose_maps(matches, path, filter->selects_all);
    }
    arrfree(matches);
    arrfree(candidates);
    return maps;
}
