/* One process's memory map from a file, and what is known of how far it can be trusted. */
#pragma once

#include "base/units.h"
#include "space/snapshot.h"

#define SAVED_FILE_MAX_SIZE (512 * MIB)
#define SAVED_FILE_MAX_MAP_COUNT 50000

/* Each string is NULL or owned by the map. */
struct saved_map {
    struct snapshot *snapshot;
    char *origin;     /* the line or the zip entry */
    char *crash_time; /* as a tombstone states it */
    char *error;      /* The map is damaged, and its snapshot has only a pid and a name. */
    char *warning;    /* The map can be shown, but its totals are incomplete. */
    char **notes;

    /* Set by the reader of the format, for saved_file_add_map(). */
    char *open_gpu_device;
    bool is_tombstone;
    bool is_terminated; /* The file shows where the map ends, so it is not truncated. */
    bool may_be_forked_copy;
    bool is_from_logcat;

    bool is_lower_bound; /* VM_DONTCOPY mappings are missing. */
};

struct saved_file {
    struct saved_map *maps;
    const char *absence_reason; /* A constant that explains why no map was found, or NULL. */
    bool has_too_many_maps;
};

/* The input of a reader. `data` has a NUL after its `size` bytes, and is overwritten. */
struct saved_input {
    char *data;
    size_t size;
    const char *path;       /* for messages */
    const char *entry_name; /* NULL outside a zip archive */
};

void saved_map_free(struct saved_map *map);
/* These take ownership of `message`. Only the first error and the first warning are kept. */
void saved_map_set_error(struct saved_map *map, char *message);
void saved_map_set_warning(struct saved_map *map, char *message);
/* Records a path that the process had open. */
void saved_map_add_open_file(struct saved_map *map, const char *path, size_t length);

/* Completes the snapshot of `map`, and moves the map into `file`. */
void saved_file_add_map(struct saved_file *file, struct saved_map *map);
void saved_file_free(struct saved_file *file);
