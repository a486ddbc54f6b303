/* What a heap dump holds. Objects, classes among them, are numbered in the order of the file, and
 * their contents stay there. */
#pragma once

#include "base/containers.h"
#include "hprof/format.h"
#include "hprof/roots.h"
#include "hprof/storage.h"

#define NO_OBJECT UINT32_MAX
#define NO_CLASS UINT32_MAX
#define CLASS_BITS 20
#define LARGEST_HEADER 24
/* So that an instance fits in the file's window. */
#define MOST_FIELDS (DUMP_WINDOW / 8)
/* What the whole analysis needs for each. */
#define OBJECT_COST 56
#define REFERENCE_COST 8

enum object_kind {
    OBJECT_CLASS,
    OBJECT_INSTANCE,
    OBJECT_ARRAY,
    OBJECT_PRIMITIVES,
};

enum heap_kind {
    HEAP_APP,
    HEAP_ZYGOTE,
    HEAP_IMAGE,
    HEAP_KIND_COUNT,
};

struct dump_object {
    uint64_t offset : 40;
    uint64_t class : CLASS_BITS; /* of a class, itself */
    uint64_t kind : 2;
    uint64_t heap : 2;
};

struct dump_field {
    uint64_t value; /* a static's value; in a layout, the offset */
    uint32_t name;  /* in `names` */
    uint8_t type;
};

/* A run of the dump's `fields`. */
struct field_run {
    uint32_t first, count;
};

struct dump_class {
    uint64_t super_id, loader_id;
    uint32_t object; /* NO_OBJECT if it is only named */
    uint32_t name;
    uint32_t super;
    uint32_t size; /* of an instance; for a JVM, once it is laid out */
    struct field_run fields;
    /* Its references, with its superclass and so on under names like "<loader>". A JVM's own
     * classes also keep numbers up to LARGEST_HEADER. Null and 0 are left out. */
    struct field_run statics;
    uint32_t static_bytes; /* in the file, of primitives */
    uint32_t static_references;

    /* The strong references of an instance, inherited ones included. See dump_lay_out(). */
    struct field_run layout;
    uint32_t data_size;
    bool is_laid_out;
};

struct dump_root {
    uint64_t id;
    uint32_t object; /* NO_OBJECT if it is not in the dump */
    uint32_t thread : 28;
    uint32_t kind : 4;
};

/* How the runtime stores objects. */
struct object_shape {
    unsigned reference, header, array_header;
};

/* Something that the file does not show, or that was not read, though it is not damaged. */
struct dump_note {
    const char *kind;
    char *message;
    bool is_warning; /* a part of the file was not read */
};

struct dump {
    struct dump_file *file;
    char version[8];
    uint64_t time_ms; /* since 1970; 0 if it is not known */
    unsigned id_size;
    bool is_android;
    struct object_shape shape;
    char *problem; /* why it is partial; NULL if it is whole */
    struct dump_note *notes;
    /* As KOOM strips it: primitive arrays lack their contents, which segment lengths include. */
    bool omits_array_data;
    bool has_heap_names; /* hprof-conv removes them */
    bool lacks_objects;  /* many of its roots are missing from it */

    uint32_t count;
    struct dump_object *objects;
    struct dump_class *classes;
    struct dump_field *fields;
    struct dump_root *roots; /* in the end only the JNI global ones */
    uint64_t root_counts[ROOT_KIND_COUNT];
    char **names;
    stbds_string_arena text;

    struct id_index *index; /* see index.h */

    uint64_t memory_needed, memory_limit;
    bool is_refused;
};

/* Takes the file over, and reads all but the objects' contents. Returns NULL after a message. */
struct dump *dump_read(struct dump_file *file);
/* Once the routes have been found. On Android every object of the zygote is a root. */
void dump_keep_jni_roots(struct dump *dump);
/* Frees spare capacity, once no class, field or name will be added. It moves all three. */
void dump_trim_tables(struct dump *dump);
void dump_free(struct dump *dump);

/* Marks the dump as partial. The first problem is kept. Returns false. */
[[gnu::format(printf, 3, 4)]] bool dump_damaged(struct dump *dump, uint64_t offset,
                                                const char *format, ...);
/* Takes `message` over. */
void dump_add_note(struct dump *dump, const char *kind, char *message);
void dump_add_warning(struct dump *dump, const char *kind, char *message);
/* Counts memory that the analysis will need. Past the limit it fails, with one message. */
bool dump_reserve(struct dump *dump, uint64_t bytes);
/* Returns the index of a copy in `names`. */
uint32_t dump_add_name(struct dump *dump, const char *text);
/* Has a read failed, or a limit been passed? A message has said so. */
static inline bool dump_has_failed(const struct dump *dump)
{
    return dump->file->error || dump->is_refused;
}

/* For arrays whose items begin with the number of an object. */
int dump_compare_objects(const void *a, const void *b);
#define objects_search(sorted, object)                                                 \
    ((typeof(sorted))((sorted) ? bsearch(&(uint32_t){object}, sorted, arrlenu(sorted), \
                                         sizeof(*(sorted)), dump_compare_objects)      \
                               : NULL))

/* By object, kind and thread. */
int dump_compare_roots(const void *a, const void *b);

static inline struct dump_class *dump_class_of(const struct dump *dump, uint32_t object)
{
    return &dump->classes[dump->objects[object].class];
}

static inline const char *dump_class_name(const struct dump *dump, uint32_t object)
{
    return dump->names[dump_class_of(dump, object)->name];
}

/* Instances of one class, as the nodes of a list or a tree are. */
static inline bool dump_are_alike(const struct dump *dump, uint32_t a, uint32_t b)
{
    return dump->objects[a].kind == OBJECT_INSTANCE && dump->objects[b].kind == OBJECT_INSTANCE &&
           dump->objects[a].class == dump->objects[b].class;
}

static inline struct item dump_item(const struct dump *dump, uint32_t object)
{
    struct item item = item_at(dump->file, dump->id_size, dump->objects[object].offset);

    if (dump->omits_array_data && item.tag == ITEM_PRIMITIVE_ARRAY)
        item.end = item.data;
    return item;
}

#define fields_for_each(field, dump, run)                                              \
    for (struct dump_field *field = (run).count ? (dump)->fields + (run).first : NULL; \
         field && field < (dump)->fields + (run).first + (run).count; field++)
