/* What is particular to the text tombstones of debuggerd (from Android 5) and of xCrash. */
#pragma once

#include "space/saved_map.h"

/* A figure that the file states, to be checked against its lines. */
struct stated_figure {
    uint64_t value;
    size_t line_number; /* 0 if the file does not state it */
};

/* All zeroes is the state before the first line. */
struct tombstone {
    size_t heading_line_number; /* of "memory map"; 0 before it */
    struct stated_figure mapping_count, total_kib, vm_size_kib, dumped_thread_count;
    bool is_before_android_9;
    bool is_in_process_status; /* The lines are xCrash's copy of /proc/PID/status or limits. */
    struct {
        long key;
        bool value;
    } *tids;
};

void tombstone_free(struct tombstone *tombstone);

/* Returns whether `line` belongs to another tombstone than the one in `map`. */
bool tombstone_is_next(const struct tombstone *tombstone, const struct saved_map *map,
                       const char *line);
/* Reads what a line that is no mapping says of the process. */
void tombstone_read_line(struct tombstone *tombstone, struct saved_map *map, const char *line,
                         size_t line_number);
/* Compares the stated figures with the mappings and threads of `map`, and sets its warning. */
void tombstone_check_figures(const struct tombstone *tombstone, struct saved_map *map);

/* On success it cuts the line short after the name, which the entry points to. */
bool tombstone_parse_mapping(char *line, const struct maps *earlier, struct map_entry *entry);
/* A line among the mappings that is none. */
bool tombstone_is_remark(const char *line);
bool tombstone_ends_map(const char *line);
