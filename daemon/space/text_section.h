/* A run of lines that is about one process: a map, a showmap table or a tombstone. */
#pragma once

#include "space/showmap.h"
#include "space/tombstone.h"

#define MAX_QUOTE_LENGTH 80

struct text_line {
    char *text; /* without the white space around it, and without a prefix of logcat */
    size_t number;
    bool has_nul_byte; /* `text` ends at it, and the rest of the line is lost. */
};

/* Reads a stream of lines, and adds a map to `file` at the end of each section that has one. */
struct section_reader {
    struct saved_file *file;
    const struct saved_input *input;
    bool is_logcat;
    pid_t logging_pid;
    /* Text with no mapping in it is then no damaged map, but one of many other kinds of section. */
    bool is_in_bugreport;

    struct section {
        struct saved_map map;
        struct tombstone tombstone;
        struct showmap showmap;
        /* Of a map in descending order, all mappings but the last one read, which is in `map`. */
        struct map_entry *higher_entries;
        size_t first_line_number;
        /* A prompt may follow a map, but no line may interrupt one. */
        struct text_line trailing_line;
        bool has_stack;
        bool is_after_blank_line;
    } section;
};

void section_reader_read_line(struct section_reader *reader, struct text_line line);
/* Ends the current section. The next line starts another. */
void section_reader_flush(struct section_reader *reader);
/* Starts a section about the process that a title names. `name` may be NULL. */
void section_reader_start(struct section_reader *reader, pid_t pid, const char *name,
                          size_t name_length);

/* Returns whether a log message starts a tombstone or a map. */
bool is_section_start(char *message);
/* Returns the pid in a command or title that names a file in /proc/PID, or 0. */
pid_t find_proc_pid(const char *line);
