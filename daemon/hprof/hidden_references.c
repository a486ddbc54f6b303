#include "hprof/hidden_references.h"

#include "hprof/classes.h"

/* The fields `classValueMap` and `annotationData` point to these, and nothing else does. */
static bool is_held_by_class(const char *name, const char *)
{
    return !strcmp(name, "java.lang.ClassValue$ClassValueMap") ||
           !strcmp(name, "java.lang.Class$AnnotationData");
}

/* Returns the unreachable objects that those hold, themselves included. */
static uint32_t *find_hidden_objects(const struct dump *dump, const struct graph *graph)
{
    uint32_t *holders = dump_instances_matching(dump, is_held_by_class, "", nullptr);
    bool *is_listed = holders ? must_calloc(graph->count, sizeof(bool)) : nullptr;
    uint32_t *hidden = nullptr;

    array_for_each (holder, holders) {
        is_listed[*holder] = true;
        if (!graph_reaches(graph, *holder))
            arrput(hidden, *holder);
    }
    for (size_t next = 0; next < arrlenu(hidden); next++) {
        for (uint32_t i = graph->starts[hidden[next]]; i < graph->starts[hidden[next] + 1]; i++) {
            uint32_t target = graph->targets[i];

            if (!is_listed[target] && !graph_reaches(graph, target))
                arrput(hidden, target);
            is_listed[target] = true;
        }
    }
    free(is_listed);
    arrfree(holders);
    return hidden;
}

void hidden_references_note(struct dump *dump, const struct graph *graph, const uint32_t *asked)
{
    uint32_t *hidden =
        dump->is_android || dump->problem ? nullptr : find_hidden_objects(dump, graph);
    uint64_t bytes = 0, asked_count = 0;

    if (!hidden)
        return;
    array_for_each (object, hidden) {
        bytes += graph_size(graph, *object);
        asked_count += objects_search(asked, *object) != nullptr;
    }
    char *asked_part =
        asked_count ? must_format(" (%s of the class asked for)", format_count(asked_count).text)
                    : must_strdup("");
    dump_add_note(dump, "class_fields",
                  must_format("HotSpot does not write the fields of Class objects, so %s in %s "
                              "objects%s that a ClassValue or an annotation cache holds count as "
                              "unreachable, though they live as long as their class",
                              format_size(bytes).text, format_count(arrlenu(hidden)).text,
                              asked_part));
    free(asked_part);
    arrfree(hidden);
}
