#include "capture/copied_libraries.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/units.h"
#include "probes/plans.h"
#include "proc/proc.h"
#include "symbols/link_map.h"

/* bionic shifts a library by up to three small pages, so that its data begins on a large one. */
constexpr uint64_t SMALL_PAGE_SIZE = 4 * KIB;
constexpr uint64_t LARGE_PAGE_SIZE = 16 * KIB;
/* The loader lists a library just after it makes it executable. An app's own loader never does. */
constexpr unsigned MAX_ATTEMPTS = 4;
/* The file header, the program headers and, as a rule, the build id. */
constexpr size_t COMPARED_SIZE = 1024;

void copied_libraries_clear(struct copied_libraries *libraries)
{
    array_for_each (path, libraries->allocator_paths)
        free(*path);
    arrfree(libraries->allocator_paths);
    arrfree(libraries->unlisted);
}

/* Whether the memory has the beginning of the module's file where `bias` puts it. */
static bool is_loaded_at(const struct module *module, int memory_fd, uint64_t bias)
{
    const GElf_Phdr *first = module->load_segments;
    uint8_t expected[COMPARED_SIZE];
    uint8_t actual[COMPARED_SIZE];

    if (!first || module->is_java)
        return false;
    size_t size = MIN(first->p_filesz, COMPARED_SIZE);
    off_t file_offset = (off_t)(module->archive_start + first->p_offset);
    return size && pread(module->fd, expected, size, file_offset) == (ssize_t)size &&
           pread(memory_fd, actual, size, (off_t)(bias + first->p_vaddr)) == (ssize_t)size &&
           !memcmp(expected, actual, size);
}

static void find_header(struct copied_libraries *libraries, int memory_fd, uint64_t start,
                        uint64_t end)
{
    for (uint64_t offset = 0; offset < MIN(end - start, LARGE_PAGE_SIZE);
         offset += SMALL_PAGE_SIZE) {
        char magic[SELFMAG];

        if (pread(memory_fd, magic, SELFMAG, (off_t)(start + offset)) == SELFMAG &&
            !memcmp(magic, ELFMAG, SELFMAG)) {
            arrput(libraries->unlisted, ((struct unlisted_library){start + offset, MAX_ATTEMPTS}));
            return;
        }
    }
}

bool copied_libraries_examine(struct copied_libraries *libraries, pid_t pid,
                              const struct code_map *map, uint64_t start, uint64_t end)
{
    const struct code_range *old = code_map_find(map, start);

    /* A JIT may change the protection of a page thousands of times a second. */
    if (end - start < LARGE_PAGE_SIZE && !(old && old->module))
        return false;
    int memory_fd = proc_open(proc_live_thread(pid) ?: pid, "mem", O_RDONLY);

    if (memory_fd < 0)
        return false;
    bool is_known =
        old && old->module && end <= old->end && is_loaded_at(old->module, memory_fd, old->bias);
    if (!is_known)
        find_header(libraries, memory_fd, start, end);
    close(memory_fd);
    return is_known;
}

static bool holds_allocator(const struct module *module)
{
    struct probe_plan **plans = probe_plans_new(module, false);
    bool is_found = false;

    array_for_each (plan, plans) {
        is_found |= (*plan)->allocator != NULL;
        probe_plan_free(*plan);
    }
    arrfree(plans);
    return is_found;
}

/* One range for the whole image, in whole pages, so that it holds any part that is reported again.
 */
static struct code_range compute_range(const struct module *module, uint64_t bias)
{
    struct code_range range = {.start = UINT64_MAX, .bias = bias, .module = module};
    uint64_t page_size = (uint64_t)getpagesize();

    array_for_each (segment, module->load_segments) {
        uint64_t start = bias + segment->p_vaddr;

        range.start = MIN(range.start, start - start % page_size);
        range.end = MAX(range.end, roundup(start + segment->p_memsz, page_size));
    }
    return range;
}

static bool resolve_library(struct copied_libraries *libraries,
                            const struct copied_library_source *source, struct code_map *map,
                            uint64_t header_address)
{
    pid_t tid = proc_live_thread(source->pid) ?: source->pid;
    int memory_fd = proc_open(tid, "mem", O_RDONLY);
    uint64_t bias = 0;

    if (memory_fd < 0)
        return false;
    char *path = link_map_find_library(tid, memory_fd, source->abi, header_address, &bias);
    const struct module *module =
        path ? module_registry_find_path(source->registry, tid, source->root_fd, path) : NULL;
    bool is_found = module && module->arch != ARCH_UNKNOWN && is_loaded_at(module, memory_fd, bias);
    struct code_range range = is_found ? compute_range(module, bias) : (struct code_range){0};

    if (range.start < range.end) {
        module_set_keep(source->held, module_hold(module));
        if (code_map_add(map, range) && holds_allocator(module))
            arrput(libraries->allocator_paths, must_strdup(module->path));
    }
    module_release(module);
    free(path);
    close(memory_fd);
    return is_found;
}

bool copied_libraries_resolve(struct copied_libraries *libraries,
                              const struct copied_library_source *source, struct code_map *map)
{
    bool is_any_found = false;

    for (ptrdiff_t i = arrlen(libraries->unlisted) - 1; i >= 0; i--) {
        struct unlisted_library *library = &libraries->unlisted[i];
        bool is_found = resolve_library(libraries, source, map, library->header_address);

        library->attempts_left--;
        if (is_found || !library->attempts_left)
            arrdelswap(libraries->unlisted, i);
        is_any_found |= is_found;
    }
    return is_any_found;
}
