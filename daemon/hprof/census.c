#include "hprof/census.h"

#include "base/progress.h"

struct counter {
    const struct dump *dump;
    struct class_row *rows;
    uint32_t *row_of_class; /* and at the end, that of the classes themselves */
};

static struct counter counter_new(const struct dump *dump)
{
    size_t classes = arrlenu(dump->classes);
    struct counter counter = {dump, NULL, must_calloc(classes + 1, sizeof(uint32_t))};
    struct {
        char *key;
        uint32_t value;
    } *by_name = NULL;

    for (size_t i = 0; i <= classes; i++) {
        char *name = i < classes ? dump->names[dump->classes[i].name] : "java.lang.Class";

        if (shgeti(by_name, name) < 0) {
            shput(by_name, name, (uint32_t)arrlenu(counter.rows));
            arrput(counter.rows, ((struct class_row){.name = name}));
        }
        counter.row_of_class[i] = shget(by_name, name);
    }
    shfree(by_name);
    return counter;
}

static void counter_clear(struct counter *counter)
{
    arrfree(counter->rows);
    free(counter->row_of_class);
}

static struct class_row *row_of(const struct counter *counter, uint32_t object)
{
    struct dump_object entry = counter->dump->objects[object];
    size_t class = entry.kind == OBJECT_CLASS ? arrlenu(counter->dump->classes) : entry.class;

    return &counter->rows[counter->row_of_class[class]];
}

static void add(struct headcount *count, bool is_object, uint64_t bytes)
{
    count->objects += is_object;
    count->bytes += bytes;
}

static bool is_pinned(const struct graph *graph, uint32_t object)
{
    return graph_reaches(graph, object) && !graph_reaches_by(graph, ROUTE_WITHOUT_JNI, object);
}

static void count_objects(struct census *census, const struct counter *counter,
                          const struct graph *graph, const struct retention *retention)
{
    for (uint32_t object = 0; object < graph->count; object++) {
        struct dump_object entry = counter->dump->objects[object];
        struct class_row *row = row_of(counter, object);
        bool is_object = entry.kind != OBJECT_CLASS;
        uint64_t bytes = graph_size(graph, object);

        census->classes += !is_object;
        add(&census->all, is_object, bytes);
        add(&census->heaps[entry.heap], is_object, bytes);
        add(&row->all, true, bytes);
        if (graph_reaches(graph, object)) {
            add(&census->reachable, is_object, bytes);
            add(&row->reachable, true, bytes);
        }
        if (!is_pinned(graph, object))
            continue;
        census->pinned_bytes += bytes;
        if (graph->routes[ROUTE_SHORTEST].parents[object] == IS_ROOT)
            add(&row->pinned, true, retention->bytes[object]);
    }
}

static int more_reachable_first(const void *a, const void *b)
{
    const struct class_row *first = a, *second = b;

    return COMPARE(second->reachable.bytes, first->reachable.bytes)
               ?: strcmp(first->name ?: "", second->name ?: "");
}

static int more_pinned_first(const void *a, const void *b)
{
    const struct class_row *first = a, *second = b;

    return COMPARE(second->pinned.bytes, first->pinned.bytes)
               ?: COMPARE(second->jni_references, first->jni_references)
               ?: strcmp(first->name, second->name);
}

struct census census_take(const struct dump *dump, const struct graph *graph,
                          const struct retention *retention, const struct native_size *natives)
{
    struct census census = {.has_natives = natives != NULL};
    struct counter counter = counter_new(dump);

    count_objects(&census, &counter, graph, retention);
    array_for_each (native, natives) {
        census.native_bytes += graph_reaches(graph, native->object) ? native->bytes : 0;
        census.pinned_bytes += is_pinned(graph, native->object) ? native->bytes : 0;
    }
    array_for_each (root, dump->roots)
        row_of(&counter, root->object)->jni_references++;
    array_for_each (row, counter.rows) {
        if (row->all.objects)
            arrput(census.rows, *row);
        if (row->jni_references)
            arrput(census.pins, *row);
    }
    array_sort(census.rows, more_reachable_first);
    array_sort(census.pins, more_pinned_first);
    counter_clear(&counter);
    return census;
}

void census_clear(struct census *census)
{
    arrfree(census->rows);
    arrfree(census->pins);
}

static bool is_retained_by(const struct retention *retention, const struct held_group *group,
                           uint32_t object)
{
    for (uint32_t i = 0; i < group->count; i++) {
        if (retention_includes(retention, group->members[i], object))
            return true;
    }
    return false;
}

/* Leaves the counter empty again. */
static struct contents take_largest_rows(struct counter *counter)
{
    struct contents contents = {0};

    array_for_each (row, counter->rows) {
        contents.rows[CONTENT_CLASSES] = *row;
        if (row->reachable.bytes)
            qsort(contents.rows, CONTENT_CLASSES + 1, sizeof(*row), more_reachable_first);
        row->reachable = (struct headcount){0};
    }
    contents.rows[CONTENT_CLASSES].name = NULL;
    return contents;
}

struct contents *census_contents(const struct dump *dump, const struct graph *graph,
                                 const struct retention *retention, const struct holding *holding)
{
    struct counter counter = counter_new(dump);
    struct contents *all = NULL;

    array_for_each (group, holding->groups) {
        progress_show("sizing the largest retainers", arrlenu(all), arrlenu(holding->groups));
        for (uint32_t object = 0; object < graph->count; object++) {
            if (is_retained_by(retention, group, object) && graph_reaches(graph, object))
                add(&row_of(&counter, object)->reachable, true, graph_size(graph, object));
        }
        arrput(all, take_largest_rows(&counter));
    }
    counter_clear(&counter);
    return all;
}
