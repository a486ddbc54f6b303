/* Writes heap dumps by hand. Ids of classes and objects are the caller's to choose. */
#pragma once

#include "hprof/analysis.h"

struct hprof_writer {
    unsigned id_size;
    uint8_t *head, *heap;
    uint64_t strings;
    /* As KOOM does: arrays lack their contents, which the segment's length still includes. */
    bool omits_array_data;
    size_t omitted_size;
};

struct written_field {
    const char *name; /* NULL ends a list */
    enum value_type type;
    uint64_t value;
};

#define FIELDS(...) ((const struct written_field[]){__VA_ARGS__, {0}})
#define NO_FIELDS ((const struct written_field[]){{0}})

struct written_class {
    uint64_t id, super, loader;
    const char *name;
    uint32_t size;
    const struct written_field *fields, *statics; /* may be NULL */
};

/* `version` is 2 for a JVM's dump and 3 for Android's. */
struct hprof_writer hprof_writer_new(int version, unsigned id_size);
void write_number(uint8_t **bytes, uint64_t number, unsigned size);
void write_class(struct hprof_writer *writer, struct written_class class);
/* Any name will do for these fields. */
void write_instance(struct hprof_writer *writer, uint64_t id, uint64_t class,
                    const struct written_field *fields);
void write_array(struct hprof_writer *writer, uint64_t id, uint64_t class, const uint64_t *elements,
                 uint32_t count);
/* With no bytes, the record is of the kind that has no data. */
void write_primitives(struct hprof_writer *writer, uint64_t id, enum value_type type,
                      const void *bytes, uint32_t count);
/* `extra` is the number of bytes after the id, of which the first four are `thread`. */
void write_root(struct hprof_writer *writer, uint8_t tag, uint64_t id, unsigned extra,
                uint32_t thread);
/* Ends the heap segment so far, and starts another. */
void write_segment(struct hprof_writer *writer);
/* The whole file, for the caller to arrfree. */
uint8_t *hprof_writer_finish(struct hprof_writer *writer);
