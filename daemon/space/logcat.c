#include "space/logcat.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"

static char *skip_spaces(char *text)
{
    return text + strspn(text, " ");
}

static char *skip_word(char *text)
{
    return skip_spaces(text + strcspn(text, " "));
}

static bool is_priority(char letter)
{
    return letter && strchr("VDIWEFAS", letter);
}

/* Skips "[[YYYY-]MM-DD HH:MM:]SS.FRACTION[ +ZONE]". Returns NULL if `text` begins with no time. */
static char *skip_time(char *text)
{
    size_t date_length = strspn(text, DIGITS "-");

    if ((date_length == strlen("MM-DD") || date_length == strlen("YYYY-MM-DD")) &&
        text[date_length] == ' ')
        text = skip_spaces(text + date_length);
    text += strspn(text, DIGITS ":");
    if (*text != '.' || !isdigit((unsigned char)text[1]))
        return NULL;
    text += 1 + strspn(text + 1, DIGITS);
    text = skip_spaces(text + (*text == ':'));
    return *text == '+' || *text == '-' ? skip_word(text) : text;
}

/* Reads "[UID] PID", or with `has_tid` "[UID] PID TID", from the range [`text`, `end`). */
static void parse_ids(struct logcat_parser *parser, const char *text, const char *end, bool has_tid)
{
    pid_t ids[2] = {0};

    while (text < end) {
        char *number_end;

        if (!isdigit((unsigned char)*text)) {
            text++;
            continue;
        }
        ids[0] = ids[1];
        ids[1] = (pid_t)(strtoul(text, &number_end, 10) & 0x7fffffff);
        text = number_end;
    }
    has_tid = has_tid && ids[0];
    parser->pid = has_tid ? ids[0] : ids[1];
    parser->tid = has_tid ? ids[1] : 0;
}

/* Returns the colon that ends the tag which begins at `text`, or NULL. */
static char *find_tag_end(char *text)
{
    char *colon = strstr(text, ": ");

    return !colon && text_ends_with(text, ":") ? text + strlen(text) - 1 : colon;
}

/* The formats brief, time and tag: "P/TAG([UID:] PID): " and "P/TAG: ". */
static char *parse_brief(struct logcat_parser *parser, char *text)
{
    char *colon = is_priority(text[0]) && text[1] == '/' ? find_tag_end(text) : NULL;

    if (!colon)
        return NULL;
    char *open = memrchr(text, '(', (size_t)(colon - text));
    char *close = open ? strstr(open, "):") : NULL;
    parse_ids(parser, close ? open : colon, close ?: colon, false);
    return close ? close + 2 : colon + 1;
}

/* The formats thread and process: "P([UID:] PID: TID) " and "P([UID:] PID) MESSAGE  (TAG)". */
static char *parse_untagged(struct logcat_parser *parser, char *text)
{
    char *close = is_priority(text[0]) && text[1] == '(' ? strchr(text, ')') : NULL;

    if (!close || !isdigit((unsigned char)close[-1]))
        return NULL;
    char *tag = strrchr(close, '(');
    bool has_tag = tag && text_ends_with(tag, ")") && tag[-1] == ' ' && tag[-2] == ' ';
    if (has_tag)
        tag[-1] = '\0';
    parse_ids(parser, text, close, !has_tag);
    return close + 1;
}

/* The format threadtime, after the time: "[UID] PID TID P TAG: ". */
static char *parse_threadtime(struct logcat_parser *parser, char *text)
{
    char *priority = skip_word(skip_word(text));

    if (isdigit((unsigned char)*priority))
        priority = skip_word(priority);
    char *colon = is_priority(priority[0]) && priority[1] == ' ' ? find_tag_end(priority) : NULL;
    if (!colon)
        return NULL;
    parse_ids(parser, text, priority, true);
    return colon + 1;
}

/* Android Studio, after the time: "PID-TID/PACKAGE P/TAG: " or "PID-TID TAG PACKAGE P  ". */
static char *parse_studio(struct logcat_parser *parser, char *text)
{
    char *ids_end = text + strspn(text, DIGITS "-"), *message = NULL;

    if (!memchr(text, '-', (size_t)(ids_end - text)))
        return NULL;
    if (*ids_end == '/') {
        message = parse_brief(parser, skip_word(text));
    } else {
        char *word = skip_word(skip_word(text));

        while (*word && !(is_priority(word[0]) && (word[1] == ' ' || !word[1])))
            word = skip_word(word);
        message = *word ? word + 1 : NULL;
    }
    if (message)
        parse_ids(parser, text, ids_end, true);
    return message;
}

/* The format long has "[ TIME [UID:] PID: TID P/TAG ]" on a line above the message. */
static char *parse_long_header(struct logcat_parser *parser, char *text)
{
    char *ids = text_starts_with(text, "[ ") ? skip_time(skip_spaces(text + 1)) : NULL;
    char *slash = ids && text_ends_with(ids, " ]") ? strchr(ids, '/') : NULL;

    if (!slash || !is_priority(slash[-1]))
        return NULL;
    parse_ids(parser, ids, slash, true);
    parser->continuation = CONTINUATION_ANY_LINE;
    return text + strlen(text);
}

static char *parse_prefix(struct logcat_parser *parser, char *text)
{
    char *after_time = skip_time(text);
    char *message = parse_brief(parser, after_time ?: text);

    if (!message && after_time)
        message = parse_studio(parser, after_time);
    if (!message && after_time)
        message = parse_threadtime(parser, after_time);
    if (!message)
        message = parse_untagged(parser, text);
    if (!message)
        return parse_long_header(parser, text);
    if (parser->continuation == CONTINUATION_NONE)
        parser->continuation = CONTINUATION_INDENTED_LINE;
    return message;
}

/* libbase puts "FILE.cc:LINE] " before each line of a fatal message, such as ART's map. Bugly
 * logs the map with a prefix of its own. */
static char *skip_message_prefix(char *message)
{
    static const char bugly_prefix[] = "Parsing line: ";
    char *word = skip_spaces(message);
    size_t length = strcspn(word, " ");

    if (length > 2 && word[length - 1] == ']' && isdigit((unsigned char)word[length - 2]) &&
        memmem(word, length, ".c", 2))
        return word + length;
    return text_starts_with(word, bugly_prefix) ? word + strlen(bugly_prefix) : message;
}

char *logcat_parse_line(struct logcat_parser *parser, char *line)
{
    char *text = skip_spaces(line);
    char *message = parse_prefix(parser, text);

    if (message)
        return skip_message_prefix(message);
    message = skip_message_prefix(text);
    if (parser->continuation == CONTINUATION_ANY_LINE)
        return message;
    if (text == line) {
        if (*text)
            parser->continuation = CONTINUATION_NONE;
        return NULL;
    }
    /* Android Studio replaces a repeated prefix with indentation, whose width depends on its
     * version and settings. A selection that was copied from it may begin with such a line. */
    return parser->continuation == CONTINUATION_INDENTED_LINE || message != text ? message : NULL;
}
