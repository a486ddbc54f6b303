/* Only an edge of ROUTE_LEAK can be on every path. The subgraph of the objects between the sources
 * and the leaks gets a vertex in the middle of each such edge, and a leak's bridges are those of
 * these vertices that dominate it. An object with one incoming edge is itself that vertex. */
#include "hprof/bridges.h"

#include "hprof/dominators.h"

/* One vertex stands for all sources. No edge points to it, so it also means "none". */
constexpr uint32_t SOURCE_VERTEX = 0;
/* In the subgraph and in dominators_find(), with spare capacity. */
constexpr uint64_t VERTEX_COST = 48;

struct bridges {
    struct holder_graph *holders;
    uint32_t *entry_vertices; /* by object: the vertex of its edge of ROUTE_LEAK, or 0 */
    uint32_t *objects;        /* by vertex; an stb_ds array */
    /* By vertex: the nearest bridge that strictly dominates it, and the one nearest the sources. */
    uint32_t *previous_bridges, *first_bridges;
};

static bool has_several_holders(const struct bridges *bridges, uint32_t object)
{
    const uint32_t *starts = bridges->holders->starts;

    return starts[object + 1] - starts[object] > 1;
}

static uint32_t get_object_vertex(const struct bridges *bridges, uint32_t object)
{
    return bridges->entry_vertices[object] + has_several_holders(bridges, object);
}

static void add_vertices(struct bridges *bridges, uint32_t object)
{
    if (holder_is_source(bridges->holders->graph, object) || bridges->entry_vertices[object])
        return;
    bridges->entry_vertices[object] = (uint32_t)arrlenu(bridges->objects);
    arrput(bridges->objects, object);
    if (has_several_holders(bridges, object))
        arrput(bridges->objects, object);
}

static uint32_t get_target_vertex(const struct bridges *bridges, uint32_t edge, uint32_t target)
{
    bool is_route_edge = edge == holder_graph_find_route_edge(bridges->holders, target);

    return is_route_edge ? bridges->entry_vertices[target] : get_object_vertex(bridges, target);
}

/* Breadth first, backwards from the leaks. Returns the targets of SOURCE_VERTEX. */
static uint32_t *collect_vertices(struct bridges *bridges, const uint32_t *leaks,
                                  size_t *edge_count)
{
    struct holder_graph *holders = bridges->holders;
    uint32_t *source_targets = nullptr;

    arrput(bridges->objects, IS_ROOT);
    for (size_t i = 0; i < arrlenu(leaks); i++)
        add_vertices(bridges, leaks[i]);
    for (uint32_t vertex = 1; vertex < arrlenu(bridges->objects); vertex++) {
        uint32_t object = bridges->objects[vertex];

        if (vertex != get_object_vertex(bridges, object)) {
            (*edge_count)++;
            continue;
        }
        /* This reorders the edges, so it must precede the loop over them. */
        holder_graph_find_route_edge(holders, object);
        for (uint32_t i = holders->starts[object]; i < holders->starts[object + 1]; i++) {
            uint32_t edge = holders->incoming[i], holder = holder_graph_get_holder(holders, edge);

            (*edge_count)++;
            add_vertices(bridges, holder);
            if (holder_is_source(holders->graph, holder))
                arrput(source_targets, get_target_vertex(bridges, edge, object));
        }
    }
    return source_targets;
}

static uint32_t *append_targets(const struct bridges *bridges, uint32_t vertex, uint32_t *end)
{
    const struct graph *graph = bridges->holders->graph;
    uint32_t object = bridges->objects[vertex];

    if (vertex != get_object_vertex(bridges, object)) {
        *end++ = vertex + 1;
        return end;
    }
    for (uint32_t edge = graph->starts[object]; edge < graph->starts[object + 1]; edge++) {
        if (bridges->entry_vertices[graph->targets[edge]])
            *end++ = get_target_vertex(bridges, edge, graph->targets[edge]);
    }
    return end;
}

static struct dominators find_subgraph_dominators(const struct bridges *bridges,
                                                  const uint32_t *source_targets, size_t edge_count)
{
    uint32_t count = (uint32_t)arrlenu(bridges->objects);
    struct graph subgraph = {
        .count = count,
        .starts = column_new(count + 1, sizeof(uint32_t)),
        .targets = column_new(edge_count, sizeof(uint32_t)),
        .routes[ROUTE_SHORTEST].parents = column_new(count, sizeof(uint32_t)),
    };
    uint32_t *end = subgraph.targets;

    subgraph.routes[ROUTE_SHORTEST].parents[SOURCE_VERTEX] = IS_ROOT;
    for (size_t i = 0; i < arrlenu(source_targets); i++)
        *end++ = source_targets[i];
    for (uint32_t vertex = 1; vertex < count; vertex++) {
        subgraph.starts[vertex] = (uint32_t)(end - subgraph.targets);
        end = append_targets(bridges, vertex, end);
    }
    subgraph.starts[count] = (uint32_t)(end - subgraph.targets);
    struct dominators tree = dominators_find(&subgraph);
    graph_clear(&subgraph);
    return tree;
}

static bool is_bridge(const struct bridges *bridges, uint32_t vertex)
{
    const struct graph *graph = bridges->holders->graph;
    uint32_t object = bridges->objects[vertex];

    return vertex != SOURCE_VERTEX && vertex == bridges->entry_vertices[object] &&
           holder_is_clearable(graph, graph->routes[ROUTE_LEAK].parents[object]);
}

/* The nearest bridge that is `vertex` or dominates it. */
static uint32_t get_nearest_bridge(const struct bridges *bridges, uint32_t vertex)
{
    return is_bridge(bridges, vertex) ? vertex : bridges->previous_bridges[vertex];
}

static void link_bridges(struct bridges *bridges, const struct dominators *tree)
{
    bridges->previous_bridges = column_new(arrlenu(bridges->objects), sizeof(uint32_t));
    bridges->first_bridges = column_new(arrlenu(bridges->objects), sizeof(uint32_t));
    for (uint32_t index = 1; index < tree->count; index++) {
        uint32_t vertex = tree->objects[index];

        if (vertex == SOURCE_VERTEX)
            continue;
        uint32_t dominator = tree->objects[tree->above[index]];
        bridges->previous_bridges[vertex] = get_nearest_bridge(bridges, dominator);
        bridges->first_bridges[vertex] =
            bridges->first_bridges[dominator] ?: get_nearest_bridge(bridges, vertex);
    }
}

struct bridges *bridges_find(struct holder_graph *holders, struct dump *dump, const uint32_t *leaks)
{
    struct bridges *bridges = NEW(struct bridges);
    size_t edge_count = 0;

    bridges->holders = holders;
    bridges->entry_vertices = column_new(holders->graph->count, sizeof(uint32_t));
    uint32_t *source_targets = collect_vertices(bridges, leaks, &edge_count);
    if (dump_reserve(dump, VERTEX_COST * arrlenu(bridges->objects) +
                               (uint64_t)REFERENCE_COST * edge_count)) {
        struct dominators tree = find_subgraph_dominators(bridges, source_targets, edge_count);

        link_bridges(bridges, &tree);
        dominators_clear(&tree);
    } else {
        bridges_free(bridges);
        bridges = nullptr;
    }
    arrfree(source_targets);
    return bridges;
}

void bridges_free(struct bridges *bridges)
{
    free(bridges->entry_vertices);
    arrfree(bridges->objects);
    free(bridges->previous_bridges);
    free(bridges->first_bridges);
    free(bridges);
}

uint32_t *bridges_list_targets(const struct bridges *bridges, uint32_t leak)
{
    uint32_t leak_vertex = get_object_vertex(bridges, leak), *targets = nullptr;

    for (uint32_t vertex = get_nearest_bridge(bridges, leak_vertex); vertex != SOURCE_VERTEX;
         vertex = bridges->previous_bridges[vertex]) {
        if (arrlenu(targets) == MAX_LISTED_BRIDGES - 1)
            vertex = bridges->first_bridges[vertex];
        arrput(targets, bridges->objects[vertex]);
    }
    return targets;
}
