#include "hprof/graph.h"

#include "base/progress.h"

struct route_search route_search_begin(struct graph *graph, enum route route)
{
    struct routes *routes = &graph->routes[route];

    routes->parents = column_new(graph->count, sizeof(*routes->parents));
    routes->ways = column_new(graph->count, sizeof(*routes->ways));
    memset(routes->parents, 0xff, graph->count * sizeof(*routes->parents));
    return (struct route_search){graph, *routes, column_new(graph->count, sizeof(uint32_t)), 0};
}

void route_search_add(struct route_search *search, uint32_t object, uint32_t holder, unsigned way)
{
    if (search->routes.parents[object] != UNREACHED)
        return;
    search->routes.parents[object] = holder;
    search->routes.ways[object] = (uint16_t)way;
    search->queue[search->queued_count++] = object;
}

void route_search_expand(struct route_search *search, uint32_t holder)
{
    const struct graph *graph = search->graph;

    progress_show_seldom("finding paths", search->queued_count, graph->count);
    for (uint32_t i = graph->starts[holder]; i < graph->starts[holder + 1]; i++)
        route_search_add(search, graph->targets[i], holder, graph->slots[i]);
}

void route_search_end(struct route_search *search)
{
    free(search->queue);
}

/* The queue jumps all over the graph, so each holder would wait for two cache misses in a row. */
[[gnu::always_inline]] static inline void prefetch_references(const struct route_search *search,
                                                              uint32_t next)
{
    constexpr uint32_t distance = 8;
    const struct graph *graph = search->graph;

    if (next + 2 * distance >= search->queued_count)
        return;
    uint32_t start = graph->starts[search->queue[next + distance]];
    __builtin_prefetch(&graph->starts[search->queue[next + 2 * distance]]);
    __builtin_prefetch(&graph->targets[start]);
    __builtin_prefetch(&graph->slots[start]);
}

/* Breadth first, so that each object is met by a shortest path. */
void graph_find_routes(struct graph *graph, const struct dump *dump, enum route route)
{
    struct route_search search = route_search_begin(graph, route);

    for (unsigned kind = 0; kind < ROOT_KIND_COUNT; kind++) {
        if ((route == ROUTE_WITHOUT_JNI && kind == ROOT_JNI_GLOBAL) || !dump->root_counts[kind])
            continue;
        array_for_each (root, dump->roots) {
            if (root->kind == kind && root->object != NO_OBJECT)
                route_search_add(&search, root->object, IS_ROOT, kind);
        }
    }
    for (uint32_t next = 0; next < search.queued_count; next++) {
        prefetch_references(&search, next);
        route_search_expand(&search, search.queue[next]);
    }
    route_search_end(&search);
}

void graph_drop_slots(struct graph *graph)
{
    free(graph->slots);
    graph->slots = NULL;
}

void graph_drop_references(struct graph *graph)
{
    graph_drop_slots(graph);
    free(graph->starts);
    free(graph->targets);
    graph->starts = graph->targets = NULL;
}

void graph_clear(struct graph *graph)
{
    graph_drop_references(graph);
    free(graph->sizes);
    free(graph->lifecycles);
    for (int route = 0; route < ROUTE_COUNT; route++) {
        free(graph->routes[route].parents);
        free(graph->routes[route].ways);
    }
}
