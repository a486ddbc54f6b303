#include "symbols/zip.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/containers.h"
#include "base/units.h"

#define END_SIGNATURE 0x06054b50
#define ENTRY_SIGNATURE 0x02014b50
#define LOCAL_SIGNATURE 0x04034b50
#define METHOD_STORED 0
#define MAX_DIRECTORY_SIZE (64 * MIB)

struct [[gnu::packed]] directory_end {
    uint32_t signature;
    uint16_t disks_and_counts[4];
    uint32_t directory_size, directory_offset;
    uint16_t comment_size;
};

struct [[gnu::packed]] directory_entry {
    uint32_t signature;
    uint16_t versions[2], flags, method, time, date;
    uint32_t crc, stored_size, size;
    uint16_t name_size, extra_size, comment_size, disk, internal_attributes;
    uint32_t external_attributes, local_offset;
};

struct [[gnu::packed]] local_header {
    uint32_t signature;
    uint8_t repeated[22];
    uint16_t name_size, extra_size;
};

static char *read_part(int fd, uint64_t offset, size_t size)
{
    char *bytes = must_realloc(NULL, size);

    if (pread(fd, bytes, size, (off_t)offset) == (ssize_t)size)
        return bytes;
    free(bytes);
    return NULL;
}

static bool find_directory(int fd, uint64_t file_size, struct directory_end *end)
{
    size_t size = MIN(file_size, sizeof(*end) + UINT16_MAX);
    char *tail = read_part(fd, file_size - size, size);
    bool found = false;

    for (size_t from_end = sizeof(*end); tail && !found && from_end <= size; from_end++) {
        memcpy(end, tail + size - from_end, sizeof(*end));
        found = end->signature == END_SIGNATURE && end->comment_size <= from_end - sizeof(*end);
    }
    free(tail);
    return found && end->directory_size <= MAX_DIRECTORY_SIZE;
}

/* The entry that has `name`, or without one, that starts last at or before `offset`; or NULL. */
static const struct directory_entry *search_directory(const char *directory, size_t size,
                                                      const char *name, uint64_t offset)
{
    const struct directory_entry *nearest = NULL;

    for (size_t at = 0; at + sizeof(*nearest) <= size;) {
        const struct directory_entry *entry = (const void *)(directory + at);

        at += sizeof(*entry) + entry->name_size + entry->extra_size + entry->comment_size;
        if (entry->signature != ENTRY_SIGNATURE || at > size)
            break;
        if (name && strlen(name) == entry->name_size && !memcmp(name, entry + 1, entry->name_size))
            return entry;
        if (!name && entry->local_offset <= offset &&
            (!nearest || entry->local_offset > nearest->local_offset))
            nearest = entry;
    }
    return nearest;
}

static bool find_entry(int fd, uint64_t file_size, const char *name, uint64_t offset,
                       struct zip_entry *found)
{
    struct directory_end end;
    struct local_header local;

    *found = (struct zip_entry){0};
    if (!find_directory(fd, file_size, &end))
        return false;
    char *directory = read_part(fd, end.directory_offset, end.directory_size);
    const struct directory_entry *entry =
        directory ? search_directory(directory, end.directory_size, name, offset) : NULL;

    /* Alignment padding is in the local header alone. */
    if (entry && entry->method == METHOD_STORED &&
        pread(fd, &local, sizeof(local), entry->local_offset) == sizeof(local) &&
        local.signature == LOCAL_SIGNATURE) {
        found->start = entry->local_offset + sizeof(local) + local.name_size + local.extra_size;
        found->size = entry->size;
        if ((name || offset - found->start < found->size) &&
            found->start + found->size <= file_size)
            found->name = must_format("%.*s", entry->name_size, (const char *)(entry + 1));
    }
    free(directory);
    return found->name != NULL;
}

bool zip_find_stored(int fd, uint64_t file_size, uint64_t offset, struct zip_entry *found)
{
    return find_entry(fd, file_size, NULL, offset, found);
}

bool zip_find_named(int fd, uint64_t file_size, const char *name, struct zip_entry *found)
{
    return find_entry(fd, file_size, name, 0, found);
}
