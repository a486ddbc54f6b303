#include "proc/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <stdckdint.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/units.h"
#include "proc/proc.h"

#define BUFFER_SIZE (64 * KIB)

/* Reads a number that `then` follows. sscanf would take most of the time on a large map. */
static bool take_number(const char **at, unsigned base, char then, uint64_t *number)
{
    const char *first = *at;

    for (*number = 0;; ++*at) {
        unsigned digit = (unsigned)(**at - '0'), letter = (unsigned)((**at | 0x20) - 'a');

        if (digit > 9 && (letter > 5 || base == 10))
            break;
        if (ckd_mul(number, *number, base))
            return false;
        *number += digit > 9 ? letter + 10 : digit;
    }
    if (*at == first || (**at != then && **at != '\t' && **at))
        return false;
    *at += **at != '\0';
    while (**at == ' ' || **at == '\t')
        ++*at;
    return true;
}

int maps_parse_protection(const char *text)
{
    static const int bits[] = {PROT_READ, PROT_WRITE, PROT_EXEC};
    int protection = 0;

    for (size_t i = 0; i < COUNT_OF(bits); i++) {
        if (text[i] == "rwx"[i])
            protection |= bits[i];
        else if (text[i] != '-')
            return -1;
    }
    return protection;
}

bool maps_parse_line(const char *line, struct map_entry *entry)
{
    uint64_t major, minor;

    *entry = (struct map_entry){0};
    if (!take_number(&line, 16, '-', &entry->start) || !take_number(&line, 16, ' ', &entry->end))
        return false;
    entry->protection = maps_parse_protection(line);
    if (entry->protection < 0 || (line[3] != 'p' && line[3] != 's'))
        return false;
    line += 4 + strspn(line + 4, " \t");
    if (!take_number(&line, 16, ' ', &entry->offset) || !take_number(&line, 16, ':', &major) ||
        !take_number(&line, 16, ' ', &minor) || !take_number(&line, 10, ' ', &entry->inode))
        return false;
    entry->device = map_device(major, minor);
    entry->name = line;
    return entry->start <= entry->end;
}

static bool parse_resident(struct maps *maps, const char *line)
{
    uint64_t kilobytes;

    line += strlen("Rss:");
    line += strspn(line, " \t");
    if (!maps->entries || !take_number(&line, 10, ' ', &kilobytes) || strcmp(line, "kB") != 0)
        return false;
    if (maps->is_last_omitted)
        return true;
    struct map_entry *entry = &arrlast(maps->entries);
    entry->resident = MIN(kilobytes, (entry->end - entry->start) / KIB) * KIB;
    maps->has_resident = true;
    return true;
}

bool maps_parse_detail(struct maps *maps, const char *line)
{
    if (!strncmp(line, "Rss:", strlen("Rss:")))
        return parse_resident(maps, line);
    return *line >= 'A' && *line <= 'Z' && line[strcspn(line, ": ")] == ':';
}

bool maps_append(struct maps *maps, struct map_entry entry)
{
    const struct map_entry *last = maps->entries ? &arrlast(maps->entries) : NULL;

    maps->is_last_omitted = entry.start == entry.end;
    if (maps->is_last_omitted) {
        maps->omitted_count++;
        return true;
    }
    if (last && entry.end <= last->end)
        return false;
    entry.start = MAX(entry.start, last ? last->end : 0);
    if (last && !strcmp(last->name, entry.name))
        entry.name = last->name;
    else
        entry.name = *entry.name ? stbds_stralloc(&maps->names, (char *)entry.name) : "";
    arrput(maps->entries, entry);
    return true;
}

/* Returns where the last line, which is not whole yet, begins. */
static char *take_lines(struct maps *maps, char *line, char *end)
{
    struct map_entry entry;

    for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
        /* Of the twenty-odd lines that smaps has per mapping, only these two matter. */
        if (line[0] == 'R' && line[1] == 's') {
            *newline = '\0';
            parse_resident(maps, line);
        } else if (*line < 'A' || *line > 'Z') {
            *newline = '\0';
            if (maps_parse_line(line, &entry))
                maps_append(maps, entry);
        }
    }
    return line;
}

static int read_file(pid_t tid, const char *file, struct maps *maps)
{
    int fd = proc_open(tid, file, O_RDONLY);

    *maps = (struct maps){0};
    if (fd < 0)
        return -errno;
    char *buffer = must_realloc(NULL, BUFFER_SIZE);
    size_t kept = 0;
    ssize_t got;
    while ((got = read(fd, buffer + kept, BUFFER_SIZE - kept)) > 0) {
        char *end = buffer + kept + got, *rest = take_lines(maps, buffer, end);

        kept = (size_t)(end - rest);
        memmove(buffer, rest, kept);
    }
    int error = got < 0 ? -errno : 0;
    free(buffer);
    close(fd);
    return error;
}

int maps_read(pid_t tid, struct maps *maps)
{
    return read_file(tid, "maps", maps);
}

int maps_read_with_resident(pid_t tid, struct maps *maps)
{
    return read_file(tid, "smaps", maps);
}

void maps_free(struct maps *maps)
{
    arrfree(maps->entries);
    stbds_strreset(&maps->names);
    *maps = (struct maps){0};
}

const struct map_entry *maps_find(const struct maps *maps, uint64_t address)
{
    array_for_each (entry, maps->entries) {
        if (address >= entry->start && address < entry->end)
            return entry;
    }
    return NULL;
}
