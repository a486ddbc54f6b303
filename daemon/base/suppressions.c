#include "base/suppressions.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/containers.h"
#include "base/input_file.h"
#include "base/log.h"
#include "base/text.h"

constexpr uint64_t MAX_FILE_SIZE = 1 * MIB;
static const char leak_prefix[] = "leak:";

static char *trim_whitespace(char *text)
{
    char *end = text + strlen(text);

    while (end > text && isspace((unsigned char)end[-1]))
        *--end = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* A `#` within a word is part of a name, as in C++'s `{lambda()#1}`. */
static char *remove_comment(char *line)
{
    for (char *mark = line; (mark = strchr(mark, '#')); mark++) {
        if (mark == line || isspace((unsigned char)mark[-1])) {
            *mark = '\0';
            break;
        }
    }
    return line;
}

static int parse_line(struct suppression_list *list, char *line, const char *path,
                      unsigned line_number)
{
    line = trim_whitespace(remove_comment(line));
    if (!*line)
        return 0;
    if (!text_starts_with(line, leak_prefix))
        return log_error(-EINVAL, "%s, line %u: expected leak:PATTERN, not \"%.80s\"", path,
                         line_number, line);
    const char *pattern = trim_whitespace(line + strlen(leak_prefix));
    if (!*pattern)
        return log_error(-EINVAL, "%s, line %u: the pattern after leak: is empty", path,
                         line_number);
    arrput(list->entries,
           ((struct suppression){.pattern = must_strdup(pattern), .line_number = line_number}));
    return 0;
}

int suppressions_read(struct suppression_list *list, const char *path)
{
    size_t size;
    char *text = input_file_read_text(path, MAX_FILE_SIZE, &size);
    int error = 0;

    if (!text)
        return -EIO;
    if (strlen(text) < size)
        error =
            log_error(-EINVAL, "%s is not text: it has a NUL at offset %zu", path, strlen(text));
    char *rest = text;
    for (unsigned line_number = 1; rest && !error; line_number++)
        error = parse_line(list, strsep(&rest, "\n"), path, line_number);
    free(text);
    return error;
}

void suppressions_clear(struct suppression_list *list)
{
    array_for_each (entry, list->entries)
        free(entry->pattern);
    arrfree(list->entries);
}

/* Each literal part takes its first occurrence, which leaves the most text for the later ones. */
static bool matches_pattern(const char *pattern, const char *name)
{
    bool must_start = *pattern == '^', must_end = text_ends_with(pattern, "$");
    const char *pattern_end = pattern + strlen(pattern) - must_end;
    const char *name_end = name + strlen(name);

    for (const char *part = pattern + must_start;; must_start = false) {
        const char *star = memchr(part, '*', (size_t)(pattern_end - part));
        size_t part_length = (size_t)((star ?: pattern_end) - part);
        size_t name_length = (size_t)(name_end - name);

        if (part_length > name_length)
            return false;
        if (!star && must_end)
            return (!must_start || part_length == name_length) &&
                   !memcmp(name_end - part_length, part, part_length);
        name = memmem(name, must_start ? part_length : name_length, part, part_length);
        if (!name || !star)
            return name != nullptr;
        name += part_length;
        part = star + 1;
    }
}

struct suppression *suppressions_match(const struct suppression_list *list, const char *name)
{
    array_for_each (entry, list->entries) {
        if (matches_pattern(entry->pattern, name))
            return entry;
    }
    return nullptr;
}
