/* Holds the bytes of dex modules. The CompactDex files of a vdex and the files of a container
 * overlap, so they share one copy of their file. */
#pragma once

#include "symbols/module.h"

struct dex_copies {
    uint8_t **private_copies;
    struct shared_dex_copy {
        struct dex_file_key {
            uint64_t device, inode, size, modified_ns;
        } key;
        uint8_t *value; /* anonymous memory of the file's size, filled only where a module lies */
    } *shared_copies;
};

/* Returns all of the module's bytes, which last until dex_copies_free(), or NULL. */
const uint8_t *dex_copies_read(struct dex_copies *copies, const struct module *module);
void dex_copies_free(struct dex_copies *copies);
