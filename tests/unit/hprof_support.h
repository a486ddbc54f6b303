/* What the tests of heap dumps share. */
#pragma once

#include "hprof_writer.h"
#include "support.h"
#include "view/hprof_view.h"
#include "view/json.h"

#define REF(name, id) {name, TYPE_OBJECT, id}
#define ASK(name) ((struct analysis_options){.class = (name)})
#define JNI_GLOBAL 0x01
#define JAVA_FRAME 0x03
#define STICKY_CLASS 0x05
#define THREAD_OBJECT 0x08
#define UNKNOWN_ROOT 0xff

enum {
    OBJECT = 0x100,
    ARRAY = 0x200,
    NODE = 0x300,
    REFERENCE = 0x400,
    WEAK = 0x500,
    OTHER = 0x600,
    ANOTHER = 0x700,
    FIRST = 0x1000,
    CLASS_ID_DISTANCE = 0x100000,
};

/* The classes OBJECT to WEAK. Nodes take 24 bytes, by Android's account and a 64-bit JVM's. */
struct hprof_writer write_basic_classes(int version, unsigned id_size);
void write_node(struct hprof_writer *writer, uint64_t id, uint64_t left, uint64_t right);
/* A class that is a root. */
void write_holder(struct hprof_writer *writer, uint64_t id, const char *name,
                  const struct written_field *statics);
/* An instance of 16 bytes, and its class, whose id is CLASS_ID_DISTANCE more. */
void write_object(struct hprof_writer *writer, uint64_t id, const char *class_name,
                  const struct written_field *fields);

/* For a test's `.init`. Criterion redirects stderr to a pipe, and a log call blocks once that is
 * full. */
void discard_stderr(void);

struct analysis *analyse_bytes(const uint8_t *bytes, size_t size, struct analysis_options options);
/* Finishes the dump, and asserts that it is read whole. */
struct analysis *analyse_written(struct hprof_writer *writer, struct analysis_options options);

/* For the caller to free. */
char *render_text(struct analysis *analysis);
/* Takes the analysis over. */
json_t *render_json(struct analysis *analysis);
/* `where` is names and indexes, with dots between. In `expected`, ' stands for ". */
void expect_json(json_t *json, const char *where, const char *expected);
