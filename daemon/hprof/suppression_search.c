#include "hprof/suppression_search.h"

#include "hprof/holder_graph.h"
#include "hprof/leak_route.h"

/* A label is one of these, or LABEL_FIRST_ENTRY plus the index of a suppression. */
enum {
    LABEL_UNVISITED,
    LABEL_UNSUPPRESSED,
    LABEL_FIRST_ENTRY,
};

struct suppression_search {
    const struct dump *dump;
    const struct graph *graph;
    const struct suppression_list *list;
    uint32_t *labels; /* by object */
    uint32_t *queue;
    uint32_t queued_count;
    struct hot_table label_by_step;
};

static struct suppression *match_step(const struct suppression_list *list, struct step step)
{
    char *name = step_format_name(step);
    struct suppression *match = suppressions_match(list, name);

    free(name);
    return match ?: suppressions_match(list, step.class);
}

static uint32_t get_edge_label(struct suppression_search *search, uint32_t holder, uint32_t edge)
{
    struct dump_object entry = search->dump->objects[holder];
    uint16_t slot = search->graph->slots[edge];
    uint64_t key = (uint64_t)entry.class << 32 | (uint64_t)entry.kind << 16 | slot;
    uint64_t *label = table_entry(&search->label_by_step, key);

    if (!*label) {
        struct suppression *match = match_step(search->list, step_get(search->dump, holder, slot));

        *label = match ? LABEL_FIRST_ENTRY + (uint64_t)(match - search->list->entries)
                       : LABEL_UNSUPPRESSED;
    }
    return (uint32_t)*label;
}

static void visit_object(struct suppression_search *search, uint32_t object, uint32_t label)
{
    if (search->labels[object] != LABEL_UNVISITED)
        return;
    search->labels[object] = label;
    search->queue[search->queued_count++] = object;
}

/* Breadth first. An object gets the label of the first suppressed reference on its path. */
static void propagate_labels(struct suppression_search *search, bool follows_suppressed)
{
    const struct graph *graph = search->graph;

    for (uint32_t next = 0; next < search->queued_count; next++) {
        uint32_t holder = search->queue[next];

        for (uint32_t edge = graph->starts[holder]; edge < graph->starts[holder + 1]; edge++) {
            uint32_t label = search->labels[holder];

            if (search->labels[graph->targets[edge]] != LABEL_UNVISITED)
                continue;
            if (label == LABEL_UNSUPPRESSED)
                label = get_edge_label(search, holder, edge);
            if (label == LABEL_UNSUPPRESSED || follows_suppressed)
                visit_object(search, graph->targets[edge], label);
        }
    }
}

struct suppression_search *suppression_search_run(const struct dump *dump,
                                                  const struct graph *graph,
                                                  const struct thread_table *threads,
                                                  const struct suppression_list *list)
{
    struct suppression_search *search = NEW(struct suppression_search);

    *search = (struct suppression_search){dump, graph, list,
                                          .labels = column_new(graph->count, sizeof(uint32_t)),
                                          .queue = column_new(graph->count, sizeof(uint32_t))};
    array_for_each (root, dump->roots) {
        if (root->object != NO_OBJECT && !leak_route_is_transient(graph, threads, root))
            visit_object(search, root->object, LABEL_UNSUPPRESSED);
    }
    for (uint32_t object = 0; object < graph->count; object++) {
        if (graph_reaches_by(graph, ROUTE_LEAK, object) && holder_is_source(graph, object))
            visit_object(search, object, LABEL_UNSUPPRESSED);
    }
    propagate_labels(search, false);
    propagate_labels(search, true);
    return search;
}

void suppression_search_free(struct suppression_search *search)
{
    free(search->labels);
    free(search->queue);
    hot_table_clear(&search->label_by_step);
    free(search);
}

struct suppression *suppression_search_get_match(const struct suppression_search *search,
                                                 uint32_t object)
{
    uint32_t label = search->labels[object];

    if (label == LABEL_UNVISITED)
        return nullptr;
    struct suppression *match =
        suppressions_match(search->list, dump_class_name(search->dump, object));
    if (match || label == LABEL_UNSUPPRESSED)
        return match;
    return &search->list->entries[label - LABEL_FIRST_ENTRY];
}
