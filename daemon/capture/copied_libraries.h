/* Libraries that are in anonymous memory. On a device with 16 KiB pages, bionic reads a library
 * that was linked for 4 KiB pages into such memory, instead of mapping its file. The name that it
 * gives the memory is no guide: a long path is cut short there, or loses the whole name. The file
 * is found by the loader's list of libraries instead. */
#pragma once

#include "symbols/registry.h"
#include "unwind/code_map.h"

/* All zeroes is a process that has none. */
struct copied_libraries {
    /* ELF headers that have been seen in anonymous code, and are not in the loader's list yet. */
    struct unlisted_library {
        uint64_t header_address;
        unsigned attempts_left;
    } *unlisted;
    /* The paths of those that hold an allocator, which no uprobe can reach, until they are noted.
     */
    char **allocator_paths;
};

struct copied_library_source {
    struct module_registry *registry;
    struct module_set *held; /* gets what is found */
    const struct abi *abi;
    pid_t pid;
    int root_fd;
};

void copied_libraries_clear(struct copied_libraries *libraries);

/* Takes in executable memory that no ELF file backs. Returns true if `map` has the right module for
 * it already, as when a hook has changed the protection of a part of a copied library. */
bool copied_libraries_examine(struct copied_libraries *libraries, pid_t pid,
                              const struct code_map *map, uint64_t start, uint64_t end);
/* Adds to `map` those that the loader has listed by now, and returns whether there were any. */
bool copied_libraries_resolve(struct copied_libraries *libraries,
                              const struct copied_library_source *source, struct code_map *map);
