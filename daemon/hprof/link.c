#include "hprof/graph.h"

#include <sys/param.h>

#include "base/progress.h"
#include "hprof/classes.h"
#include "hprof/index.h"

#define ART_STRING_HEADER 16

struct defined_class {
    uint32_t loader, class;
};

struct linker {
    struct graph *graph;
    struct dump *dump;
    uint32_t count, capacity;
    /* A reference to a root is on no shortest path, and decides no dominator. */
    bool *class_is_root;
    /* One more than the last array that held each object: once is enough. */
    uint32_t *last_array;
    struct defined_class *defined; /* by loader */
    size_t next_defined;
    const struct dump_class *string;
    uint64_t string_id; /* of the last one, until the array that follows it */
};

static void add_reference(struct linker *linker, uint32_t target, unsigned slot)
{
    struct graph *graph = linker->graph;

    if (linker->count == linker->capacity) {
        uint32_t more = linker->capacity / 8 + 1024;

        if (!dump_reserve(linker->dump, (uint64_t)more * REFERENCE_COST))
            return;
        linker->capacity += more;
        graph->targets = column_resize(graph->targets, linker->capacity, sizeof(*graph->targets));
        graph->slots = column_resize(graph->slots, linker->capacity, sizeof(*graph->slots));
    }
    graph->targets[linker->count] = target;
    graph->slots[linker->count++] = (uint16_t)slot;
}

static uint32_t resolve(struct linker *linker, uint64_t id)
{
    uint32_t target = id ? dump_find(linker->dump, id) : NO_OBJECT;

    linker->graph->dangling += id && target == NO_OBJECT;
    return target;
}

static void add_id(struct linker *linker, uint64_t id, unsigned slot)
{
    uint32_t target = resolve(linker, id);

    if (target != NO_OBJECT)
        add_reference(linker, target, slot);
}

/* Each of these returns the object's size in the runtime's heap. */
static uint64_t link_class(struct linker *linker, const struct dump_class *class)
{
    const struct dump *dump = linker->dump;

    for (uint32_t i = 0; i < class->statics.count; i++) {
        const struct dump_field *field = &dump->fields[class->statics.first + i];

        if (field->type == TYPE_OBJECT)
            add_id(linker, field->value, i);
    }
    return class->static_bytes + class->static_references * dump->shape.reference;
}

static uint64_t link_instance(struct linker *linker, uint32_t object, struct dump_class *class)
{
    struct dump *dump = linker->dump;
    struct item item = dump_item(dump, object);

    if (class == linker->string)
        linker->string_id = item.id;
    if (!class->is_laid_out)
        dump_lay_out(dump, class);
    if (class->data_size == UINT32_MAX || item.length < class->data_size) {
        dump_damaged(dump, dump->objects[object].offset, "an object does not fit its class");
        return item.length;
    }
    const uint8_t *data = dump_file_at(dump->file, item.data, class->data_size);
    for (uint32_t i = 0; i < class->layout.count; i++)
        add_id(linker,
               big_endian(data + dump->fields[class->layout.first + i].value, dump->id_size), i);
    return class->size;
}

/* ART shows as arrays some things that are none: a class's method table, a loader's classes, and
 * the text that lies inside a string. The first two have ids at which no object could start. */
static bool is_made_up(const struct linker *linker, uint64_t id)
{
    return linker->dump->is_android &&
           (id % SIZE_UNIT || id - linker->string_id <= ART_STRING_HEADER);
}

static uint64_t link_array(struct linker *linker, uint32_t object)
{
    const struct dump *dump = linker->dump;
    struct item item = dump_item(dump, object);
    unsigned unit = type_size(item.type, dump->shape.reference);
    uint64_t content = (uint64_t)item.length * unit, previous = 0;

    for (uint64_t at = item.data; item.type == TYPE_OBJECT && at < item.end;) {
        uint64_t id = take_number(dump->file, &at, dump->id_size);
        uint32_t target = id == previous ? NO_OBJECT : resolve(linker, id);

        if (target != NO_OBJECT && linker->last_array[target] != object + 1) {
            linker->last_array[target] = object + 1;
            add_reference(linker, target, SLOT_ELEMENT);
        }
        previous = id;
    }
    bool is_real = !is_made_up(linker, item.id);
    linker->string_id = 0;
    return is_real ? dump->shape.array_header + content : item.type == TYPE_OBJECT ? 0 : content;
}

static void link_object(struct linker *linker, uint32_t object)
{
    struct dump_object entry = linker->dump->objects[object];
    struct dump_class *class = &linker->dump->classes[entry.class];
    uint64_t size = entry.kind == OBJECT_CLASS      ? link_class(linker, class)
                    : entry.kind == OBJECT_INSTANCE ? link_instance(linker, object, class)
                                                    : link_array(linker, object);

    linker->graph->sizes[object] = (uint32_t)MIN(howmany(size, SIZE_UNIT), UINT32_MAX);
    if (entry.kind != OBJECT_CLASS && class->object != NO_OBJECT &&
        !linker->class_is_root[entry.class])
        add_reference(linker, class->object, SLOT_CLASS);
    while (linker->next_defined < arrlenu(linker->defined) &&
           linker->defined[linker->next_defined].loader == object)
        add_reference(linker, linker->defined[linker->next_defined++].class, SLOT_DEFINED);
}

static int lower_loader_first(const void *a, const void *b)
{
    const struct defined_class *first = a, *second = b;

    return COMPARE(first->loader, second->loader) ?: COMPARE(first->class, second->class);
}

/* A loader keeps its classes. HotSpot, and ART from Android 8, show that in a field. In Android 7
 * nothing does, and an app's static fields would seem to hold nothing. */
static struct defined_class *classes_by_loader(const struct dump *dump)
{
    const struct dump_class *loader = dump_class_named(dump, "java.lang.ClassLoader");
    struct defined_class *defined = NULL;

    if (loader && (dump_declares(dump, loader, "classes") ||
                   dump_declares(dump, loader, "runtimeInternalObjects")))
        return NULL;
    array_for_each (class, dump->classes)
        arrput(defined, ((struct defined_class){dump_find(dump, class->loader_id), class->object}));
    array_sort(defined, lower_loader_first);
    return defined;
}

void graph_link(struct graph *graph, struct dump *dump)
{
    struct linker linker = {
        .graph = graph,
        .dump = dump,
        .class_is_root = must_calloc(arrlenu(dump->classes), sizeof(bool)),
        .last_array = column_new(dump->count, sizeof(uint32_t)),
        .defined = classes_by_loader(dump),
        .string = dump_class_named(dump, "java.lang.String"),
    };

    array_for_each (root, dump->roots) {
        if (root->kind == ROOT_STICKY_CLASS && root->object != NO_OBJECT &&
            dump->objects[root->object].kind == OBJECT_CLASS)
            linker.class_is_root[dump->objects[root->object].class] = true;
    }
    graph->count = dump->count;
    graph->sizes = column_new(dump->count, sizeof(*graph->sizes));
    graph->starts = column_new(dump->count + 1, sizeof(*graph->starts));
    for (uint32_t object = 0; object < dump->count && !dump_has_failed(dump); object++) {
        progress_show_seldom("following references", object, dump->count);
        link_object(&linker, object);
        graph->starts[object + 1] = linker.count;
    }
    graph->targets = column_resize(graph->targets, linker.count, sizeof(*graph->targets));
    free(linker.class_is_root);
    free(linker.last_array);
    arrfree(linker.defined);
}
