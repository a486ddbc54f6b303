/* Android maps libraries straight from an APK, where they are stored uncompressed. */
#pragma once

#include <stdint.h>

struct zip_entry {
    char *name;
    uint64_t start;
    uint64_t size;
};

/* Finds the stored entry whose data holds file offset `offset`. The caller frees its name. */
bool zip_find_stored(int fd, uint64_t file_size, uint64_t offset, struct zip_entry *found);
/* The same for the stored entry that has this name. */
bool zip_find_named(int fd, uint64_t file_size, const char *name, struct zip_entry *found);
