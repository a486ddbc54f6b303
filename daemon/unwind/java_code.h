/* Finds the dex files and the JIT's code in a process, through the two lists that ART keeps for
 * debuggers. */
#pragma once

#include <sys/types.h>

#include "symbols/registry.h"
#include "unwind/code_map.h"

enum {
    JAVA_DEX_LIST,
    JAVA_JIT_LIST,
    JAVA_LIST_COUNT
};

/* All zeroes is a process without ART. */
struct java_code {
    struct java_list {
        uint64_t descriptor; /* its address */
        uint8_t last_seen[48];
    } lists[JAVA_LIST_COUNT];
    struct {
        struct java_entry {
            uint64_t entry, image, size, stamp;
        } key;
        bool value;
    } *known;
    struct {
        uint64_t key; /* the address of a method's code */
        size_t value; /* the hash of its name */
    } *compiled_methods;
};

struct java_source {
    struct module_registry *modules;
    struct module_set *held; /* gets what is found */
    const struct abi *abi;
    int memory_fd;
    int root_fd;
    pid_t tid;
};

void java_code_clear(struct java_code *java);
/* The module of an interpreted frame whose dex file is not known. It is never freed. */
const struct module *java_code_get_unknown_dex(void);
/* Adds what is new to the map, and returns whether anything was. With no news it costs two reads.
 */
bool java_code_refresh(struct java_code *java, const struct java_source *source,
                       struct code_map *map);
