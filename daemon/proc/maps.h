/* The lines of /proc/PID/maps and smaps. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/containers.h"

struct map_entry {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
    uint64_t resident;
    uint32_t device; /* see map_device() */
    int protection;  /* PROT_READ and its like */
    const char *name;
};

static inline uint32_t map_device(uint64_t major, uint64_t minor)
{
    return (uint32_t)(major << 20 | minor);
}

/* All zeroes is an empty list. */
struct maps {
    struct map_entry *entries; /* in order, and not overlapping */
    stbds_string_arena names;
    /* Mappings that are not among the entries. Before Linux 4.12, a stack of one page is listed
     * with a size of 0, since its guard page is left out. */
    uint64_t omitted_count;
    bool is_last_omitted;
    bool has_resident;
};

static inline uint64_t maps_get_count(const struct maps *maps)
{
    return arrlenu(maps->entries) + maps->omitted_count;
}

/* Both return a negative errno, with no message. The second takes several times as long. */
int maps_read(pid_t tid, struct maps *maps);
int maps_read_with_resident(pid_t tid, struct maps *maps);
void maps_free(struct maps *maps);
const struct map_entry *maps_find(const struct maps *maps, uint64_t address);

/* The entry's name points into the line. */
bool maps_parse_line(const char *line, struct map_entry *entry);
/* "rwx", or dashes. Returns -1 for anything else. */
int maps_parse_protection(const char *text);
/* Takes in a line of smaps about the last entry. Returns false if the line is no such thing. */
bool maps_parse_detail(struct maps *maps, const char *line);
/* Copies the name. A map that changes while it is read can list an address twice, so whatever
 * overlaps the last entry is dropped. Returns false if that was all of it. An entry of size 0 is
 * only counted. */
bool maps_append(struct maps *maps, struct map_entry entry);
