#include "space/saved_text.h"

#include <ctype.h>

#include "base/text.h"
#include "space/logcat.h"

#define SECTION_TITLE_PREFIX "------ "
#define TRACE_TITLE_PREFIX "----- pid "
#define SHOWMAP_TITLE_PREFIX "------ SHOW MAP "
#define BUGREPORT_WITHOUT_MAP \
    "the bugreport has no tombstone, and no SHOW MAP section, which needs a userdebug build"

struct text_reader {
    struct section_reader unprefixed;
    struct logcat_parser logcat;
    /* Threads log at the same time, so each has a reader, by pid and tid. */
    struct {
        uint64_t key;
        struct section_reader value;
    } *log_streams;
};

static void trim_end(char *line, char *end)
{
    while (end > line && (isspace((unsigned char)end[-1]) || end[-1] == '\x1a'))
        end--;
    *end = '\0';
}

/* Removes the color sequences of a terminal, and replaces the no-break spaces of a web page.
 * Returns the new end of the line. */
static char *remove_formatting(char *line, char *end)
{
    *end = '\0';
    char *output = strpbrk(line, "\x1b\xc2");
    if (!output)
        return end;
    for (const char *input = output; input < end;) {
        if (text_starts_with(input, "\x1b[")) {
            input += 2 + strspn(input + 2, "0123456789;");
            input += *input == 'm' || *input == 'K';
        } else if (text_starts_with(input, "\xc2\xa0")) {
            *output++ = ' ';
            input += 2;
        } else {
            *output++ = *input++;
        }
    }
    return output;
}

static char *skip_indentation(char *line)
{
    return line + strspn(line, " \t\r");
}

static void flush_log_streams(struct text_reader *reader)
{
    map_for_each (stream, reader->log_streams)
        section_reader_flush(&stream->value);
    hmfree(reader->log_streams);
    reader->logcat = (struct logcat_parser){0};
}

static void read_log_message(struct text_reader *reader, struct text_line line)
{
    uint64_t key = (uint64_t)reader->logcat.pid << 32 | (uint64_t)reader->logcat.tid;

    /* The tail of the log at the end of a tombstone is no map of its own. */
    if (reader->unprefixed.section.tombstone.heading_line_number)
        return;
    trim_end(line.text, line.text + strlen(line.text));
    if (hmgeti(reader->log_streams, key) < 0) {
        struct section_reader stream = {.file = reader->unprefixed.file,
                                        .input = reader->unprefixed.input,
                                        .is_logcat = true,
                                        .logging_pid = reader->logcat.pid,
                                        .is_in_bugreport = reader->unprefixed.is_in_bugreport};

        if (!is_section_start(line.text))
            return;
        if (hmlen(reader->log_streams) >= SAVED_FILE_MAX_MAP_COUNT) {
            stream.file->has_too_many_maps = true;
            return;
        }
        hmput(reader->log_streams, key, stream);
    }
    section_reader_read_line(&hmgetp(reader->log_streams, key)->value, line);
}

/* dumpstate's "------ TITLE (COMMAND) ------", or "----- pid 1 at TIME -----" of an ANR trace. */
static bool is_section_title(const char *line)
{
    if (text_starts_with(line, SECTION_TITLE_PREFIX))
        return isalnum((unsigned char)line[strlen(SECTION_TITLE_PREFIX)]);
    return text_starts_with(line, TRACE_TITLE_PREFIX);
}

static void start_titled_section(struct text_reader *reader, const char *title)
{
    pid_t pid = find_proc_pid(title);
    char *name = NULL;

    flush_log_streams(reader);
    section_reader_flush(&reader->unprefixed);
    reader->unprefixed.is_in_bugreport = true;
    /* "------ SHOW MAP PID (NAME) (COMMAND) ------" */
    if (text_starts_with(title, SHOWMAP_TITLE_PREFIX)) {
        pid = (pid_t)(strtoul(title + strlen(SHOWMAP_TITLE_PREFIX), &name, 10) & INT32_MAX);
        name = text_starts_with(name, " (") ? name + strlen(" (") : NULL;
    }
    section_reader_start(&reader->unprefixed, pid, name, name ? strcspn(name, ")") : 0);
}

/* `line` still has its indentation. */
static void read_line(struct text_reader *reader, struct text_line line)
{
    char *text = skip_indentation(line.text);
    struct saved_file *file = reader->unprefixed.file;

    if (text_starts_with(text, TRACE_TITLE_PREFIX) && !file->absence_reason)
        file->absence_reason = "it is a dump of stack traces, as of an ANR or of debuggerd -b; "
                               "only the tombstone of a native crash has a map";
    if (is_section_title(text)) {
        start_titled_section(reader, text);
        return;
    }
    if (text_starts_with(text, "== dumpstate: "))
        file->absence_reason = reader->unprefixed.input->entry_name ? BUGREPORT_WITHOUT_MAP
                                                                    : BUGREPORT_WITHOUT_MAP
                                   "; from Android 7, tombstones are only "
                                   "in the zip archive";
    char *message = logcat_parse_line(&reader->logcat, line.text);
    line.text = message ? skip_indentation(message) : text;
    if (message)
        read_log_message(reader, line);
    else
        section_reader_read_line(&reader->unprefixed, line);
}

void saved_text_read(struct saved_file *file, const struct saved_input *input)
{
    struct text_reader reader = {.unprefixed = {.file = file, .input = input}};
    char *end = input->data + input->size;
    int separator = memchr(input->data, '\n', input->size) ? '\n' : '\r';
    size_t line_number = 0;

    for (char *line = input->data; line < end && !file->has_too_many_maps;) {
        char *line_end = memchr(line, separator, (size_t)(end - line)) ?: end;
        /* A program that saves a C string may end the file with its terminator. */
        bool has_nul_byte = line_end < end && memchr(line, '\0', (size_t)(line_end - line));

        trim_end(line, remove_formatting(line, line_end));
        read_line(&reader, (struct text_line){line, ++line_number, has_nul_byte});
        line = line_end + 1;
    }
    section_reader_flush(&reader.unprefixed);
    flush_log_streams(&reader);
}
