/* One module per file, however many processes map it. Any thread may call this.
 * A module that it returns is held for the caller. */
#pragma once

#include "proc/maps.h"
#include "symbols/module.h"

struct module_registry;

struct module_registry *module_registry_new(void);
void module_registry_free(struct module_registry *registry);
/* Closes the files that nobody holds, and that nobody has asked for since the last call. */
void module_registry_sweep(struct module_registry *registry);
/* Frees at once the copies of JIT code that nobody holds. */
void module_registry_free_jit_images(struct module_registry *registry);

/* The module behind an executable mapping; NULL if it is no ELF file or cannot be reached.
 * `root_fd` is the target's root folder, which serves when the process has already gone. */
const struct module *module_registry_find(struct module_registry *registry, pid_t tid, int root_fd,
                                          const struct map_entry *mapping);
/* The same by a path in the target's root, which for a library in an APK is "app.apk!/lib/x.so". */
const struct module *module_registry_find_path(struct module_registry *registry, pid_t tid,
                                               int root_fd, const char *path);

/* The dex file at an address of a process, whose memory `memory_fd` reads. `mapping` may be NULL.
 */
const struct module *module_registry_find_dex(struct module_registry *registry, pid_t tid,
                                              int root_fd, int memory_fd,
                                              const struct map_entry *mapping, uint64_t address);
/* A copy of an ELF image that the JIT keeps in the process's memory. */
const struct module *module_registry_copy(struct module_registry *registry, int memory_fd,
                                          uint64_t address, size_t size);
