#include "space/saved_map.h"

#include <sys/mman.h>

#include "base/text.h"
#include "space/region_names.h"

void saved_map_free(struct saved_map *map)
{
    snapshot_free(map->snapshot);
    free(map->origin);
    free(map->crash_time);
    free(map->error);
    free(map->warning);
    array_for_each (note, map->notes)
        free(*note);
    arrfree(map->notes);
    free(map->open_gpu_device);
    *map = (struct saved_map){0};
}

static void keep_first_message(char **slot, char *message)
{
    if (*slot)
        free(message);
    else
        *slot = message;
}

void saved_map_set_error(struct saved_map *map, char *message)
{
    keep_first_message(&map->error, message);
}

void saved_map_set_warning(struct saved_map *map, char *message)
{
    keep_first_message(&map->warning, message);
}

void saved_map_add_open_file(struct saved_map *map, const char *path, size_t length)
{
    if (!map->open_gpu_device && is_gpu_device(path))
        map->open_gpu_device = must_format("%.*s", (int)length, path);
}

static size_t count_named_mappings(const struct maps *maps, const char *name)
{
    size_t count = 0;

    array_for_each (entry, maps->entries)
        count += !strcmp(entry->name, name);
    return count;
}

/* An old kernel, such as Linux 3.10, gives no name to a first stack on which no thread runs, as
 * in debuggerd's forked copy. It is then the highest mapping below the kernel's own pages. */
static void name_first_stack(struct maps *maps)
{
    if (count_named_mappings(maps, "[stack]"))
        return;
    for (ptrdiff_t i = arrlen(maps->entries) - 1; i >= 0; i--) {
        struct map_entry *entry = &maps->entries[i];

        if (*entry->name == '[' && !(entry->protection & PROT_WRITE))
            continue;
        if (!*entry->name && entry->protection & PROT_WRITE)
            entry->name = "[stack]";
        return;
    }
}

/* No file states vm.max_map_count. The default stands unless the map itself disproves it. */
static void infer_mapping_limit(struct snapshot *snapshot)
{
    static const char *const lines_without_vma[] = {"[vsyscall]", "[vectors]",
                                                    "[page size compat]"};
    uint64_t vma_count = maps_get_count(&snapshot->maps);

    for (size_t i = 0; i < COUNT_OF(lines_without_vma); i++)
        vma_count -= count_named_mappings(&snapshot->maps, lines_without_vma[i]);
    /* mmap fails only once the count is above the limit. */
    if (vma_count > DEFAULT_MAX_MAP_COUNT + 1)
        snapshot->limits.max_mappings = UNLIMITED;
}

static bool has_binder_mapping(const struct maps *maps)
{
    array_for_each (entry, maps->entries) {
        if (text_starts_with(entry->name, "/dev/") && text_ends_with(entry->name, "binder") &&
            !text_starts_with(entry->name, "/dev/__properties__"))
            return true;
    }
    return false;
}

/* From Android 9, debuggerd reads the map of a fork of the process. Its in-process fallback for
 * sandboxed processes does not, nor do some vendors' builds. Binder always sets VM_DONTCOPY, so a
 * map that has its buffer is the process's own. */
static void check_forked_copy(struct saved_map *map)
{
    map->is_lower_bound = map->may_be_forked_copy && !has_binder_mapping(&map->snapshot->maps);
    if (!map->is_lower_bound)
        return;
    arrput(map->notes, must_strdup("debuggerd lists a forked copy of the process, which lacks GPU, "
                                   "binder and other VM_DONTCOPY mappings"));
    if (map->open_gpu_device)
        saved_map_set_warning(map,
                              must_format("%s was open, so some of the gaps may be GPU memory; "
                                          "/proc/PID/maps of the running process lists it",
                                          map->open_gpu_device));
}

/* debuggerd states no thread count, and its fallback handler lists only the crashed thread. Each
 * bionic thread has one signal stack. A few more of those belong to threads that were exiting. */
static void check_thread_list(struct saved_map *map)
{
    struct snapshot *snapshot = map->snapshot;
    size_t listed_count = arrlenu(snapshot->threads);
    size_t stack_count = count_named_mappings(&snapshot->maps, "[anon:thread signal stack]");

    if (snapshot->thread_count || !listed_count ||
        stack_count <= listed_count + 1 + listed_count / 10)
        return;
    arrput(map->notes, must_format("the thread count is unknown: the tombstone lists %zu, but its "
                                   "map has %zu signal stacks",
                                   listed_count, stack_count));
    arrfree(snapshot->threads);
}

/* The scrollback of a terminal and the ring buffer of a log both lose the first lines of a map. In
 * an ART process those are the Java heap, which lies below the runtime's tables. */
static bool lacks_main_java_space(const struct maps *maps)
{
    bool has_art_table = false;

    array_for_each (entry, maps->entries) {
        if (strstr(entry->name, "dalvik-main space") || strstr(entry->name, "dalvik-heap"))
            return false;
        has_art_table |= strstr(entry->name, "dalvik-LinearAlloc") ||
                         strstr(entry->name, "dalvik-indirect ref table");
    }
    return has_art_table;
}

static void finish_address_map(struct saved_map *map)
{
    struct snapshot *snapshot = map->snapshot;

    if (map->is_terminated)
        name_first_stack(&snapshot->maps);
    check_thread_list(map);
    snapshot_finish(snapshot);
    if (!snapshot->limits.stack_start)
        saved_map_set_warning(map, must_strdup("the map has no [stack], so it may be cut short, "
                                               "and the limit and the gaps wrong"));
    if (!map->is_terminated && lacks_main_java_space(&snapshot->maps))
        saved_map_set_warning(map, must_strdup("the map has ART's tables but not its main space, "
                                               "so its first lines may be missing"));
    check_forked_copy(map);
    if (map->is_from_logcat && !map->is_terminated)
        arrput(map->notes, must_strdup("the map is from logcat, and a line that logd has dropped "
                                       "appears as a gap"));
}

void saved_file_add_map(struct saved_file *file, struct saved_map *map)
{
    if (arrlen(file->maps) >= SAVED_FILE_MAX_MAP_COUNT) {
        file->has_too_many_maps = true;
        saved_map_free(map);
        return;
    }
    if (map->error)
        snapshot_drop_mappings(map->snapshot);
    else if (!map->snapshot->has_no_addresses)
        finish_address_map(map);
    infer_mapping_limit(map->snapshot);
    arrput(file->maps, *map);
    *map = (struct saved_map){0};
}

void saved_file_free(struct saved_file *file)
{
    array_for_each (map, file->maps)
        saved_map_free(map);
    arrfree(file->maps);
}
