#include "symbols/r8_line.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/containers.h"
#include "base/text.h"

static const char *skip_blanks(const char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

static struct r8_span trim_span(const char *start, const char *end)
{
    while (start < end && isblank((unsigned char)*start))
        start++;
    while (start < end && isblank((unsigned char)end[-1]))
        end--;
    return (struct r8_span){start, (size_t)(end - start)};
}

/* Returns what follows the number, or NULL if there is none that a Java int holds. */
static const char *parse_number(const char *text, uint32_t *number)
{
    const char *digits = skip_blanks(text);
    uint64_t value = 0;

    for (text = digits; isdigit((unsigned char)*text) && value <= INT32_MAX; text++)
        value = value * 10 + (uint64_t)(*text - '0');
    *number = (uint32_t)value;
    return text == digits || value > INT32_MAX ? NULL : skip_blanks(text);
}

/* "7" or "7:9". Returns what follows it, or NULL. */
static const char *parse_range(const char *text, struct r8_range *range)
{
    uint32_t first;

    text = parse_number(text, &first);
    uint32_t last = first;
    bool is_one_number = text && *text != ':';
    if (text && !is_one_number)
        text = parse_number(text + 1, &last);
    /* Old releases of R8 wrote some ranges backwards, and some with 0 for the last line. */
    if (!last)
        last = first;
    *range = (struct r8_range){MIN(first, last), MAX(first, last), true, is_one_number};
    return text;
}

/* An obfuscated class's name, and so a type, may begin with a digit. */
static bool starts_with_range(const char *text)
{
    const char *end = text;

    while (isdigit((unsigned char)*end))
        end++;
    return end > text && *skip_blanks(end) == ':';
}

/* What lies between a method's name and the arrow. */
static const char *parse_parameters(const char *open, const char *arrow, struct r8_line *line)
{
    const char *close = memchr(open, ')', (size_t)(arrow - open));

    if (!close)
        return "the parameters have no ')'";
    line->signature = trim_span(line->type_name.start, close + 1);
    const char *rest = skip_blanks(close + 1);
    if (*rest == ':')
        rest = parse_range(rest + 1, &line->original_range);
    return rest == arrow ? NULL : "the original lines are not :LINE or :FIRST:LAST, below 2^31";
}

static const char *parse_member(const char *text, const char *arrow, struct r8_line *line)
{
    if (starts_with_range(text)) {
        text = parse_range(text, &line->obfuscated_range);
        if (!text || *text != ':')
            return "the obfuscated lines are not FIRST:LAST:, below 2^31";
        text = skip_blanks(text + 1);
    }
    const char *open = memchr(text, '(', (size_t)(arrow - text));
    const char *name_end = open ?: arrow;
    const char *type_end = MIN(text + strcspn(text, " \t"), name_end);

    line->type = open ? R8_LINE_METHOD : R8_LINE_FIELD;
    line->type_name = trim_span(text, type_end);
    line->name = trim_span(type_end, name_end);
    if (!line->name.length)
        return "a member needs a type and a name, and a class needs a final ':'";
    if (open)
        return parse_parameters(open, arrow, line);
    return line->obfuscated_range.is_present ? "a method with lines has no parameters" : NULL;
}

static const char *parse_comment(const char *text, struct r8_line *line)
{
    line->type = R8_LINE_COMMENT;
    if (*text == '{')
        line->metadata = text;
    /* This is how R8 begins its metadata, and to ignore that would give wrong frames. */
    if (text_starts_with(text, "{\"id\":") && !text_ends_with(text, "}"))
        return "the metadata has no final '}'";
    return NULL;
}

const char *r8_parse_line(const char *text, struct r8_line *line)
{
    *line = (struct r8_line){};
    text = skip_blanks(text);
    if (!*text)
        return NULL;
    if (*text == '#')
        return parse_comment(skip_blanks(text + 1), line);

    const char *arrow = strstr(text, "->");
    if (!arrow)
        return "it has no '->'";
    const char *end = arrow + strlen(arrow);
    bool is_class = end[-1] == ':';
    line->obfuscated = trim_span(arrow + strlen("->"), end - is_class);
    if (!line->obfuscated.length)
        return "no name follows '->'";
    if (strstr(line->obfuscated.start, "->"))
        return "it has more than one '->'";
    if (!is_class)
        return parse_member(text, arrow, line);
    line->type = R8_LINE_CLASS;
    line->name = trim_span(text, arrow);
    return line->name.length ? NULL : "no name precedes '->'";
}

/* Copies a string in either kind of quotes as one in double quotes. Returns what follows it. */
static const char *copy_quoted(const char *text, FILE *out)
{
    char quote = *text++;

    fputc('"', out);
    for (; *text && *text != quote; text++) {
        if (*text == '\\' && text[1])
            fputc(*text++, out);
        else if (*text == '"')
            fputc('\\', out);
        fputc(*text, out);
    }
    fputc('"', out);
    return *text ? text + 1 : text;
}

/* R8 specifies its metadata in Gson's lenient syntax, where quotes may be single or missing. */
json_t *r8_parse_metadata(const char *metadata)
{
    char *strict;
    size_t size;
    FILE *out = must_open_text(&strict, &size);

    while (*metadata) {
        if (*metadata == '"' || *metadata == '\'') {
            metadata = copy_quoted(metadata, out);
        } else if (isalpha((unsigned char)*metadata)) {
            int length = (int)strcspn(metadata, " \t:,]}");

            fprintf(out, "\"%.*s\"", length, metadata);
            metadata += length;
        } else {
            fputc(*metadata++, out);
        }
    }
    fclose(out);
    json_t *object = json_loads(strict, JSON_DISABLE_EOF_CHECK, NULL);
    free(strict);
    return object;
}

char *r8_copy_span(struct r8_span span)
{
    return must_format("%.*s", (int)span.length, span.start);
}

bool r8_is_same_span(struct r8_span a, struct r8_span b)
{
    return a.length == b.length && !memcmp(a.start, b.start, a.length);
}

bool r8_is_inlined_into(const struct r8_line *line, const struct r8_line *next)
{
    const struct r8_range *a = &line->obfuscated_range, *b = &next->obfuscated_range;

    return a->is_present && b->is_present && a->first == b->first && a->last == b->last &&
           r8_is_same_span(line->obfuscated, next->obfuscated);
}
