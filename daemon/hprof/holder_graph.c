#include "hprof/holder_graph.h"

#include "hprof/leak_route.h"

static struct dump_root *list_roots(const struct dump *dump, const struct graph *graph,
                                    const struct thread_table *threads)
{
    struct dump_root *roots = nullptr;
    size_t count = 0;

    array_for_each (root, dump->roots) {
        if (root->object != NO_OBJECT && !holder_is_source(graph, root->object) &&
            !leak_route_is_transient(graph, threads, root))
            arrput(roots, *root);
    }
    array_sort(roots, dump_compare_roots);
    array_for_each (root, roots) {
        if (!count || dump_compare_roots(&roots[count - 1], root))
            roots[count++] = *root;
    }
    arrsetlen(roots, count);
    return roots;
}

static void count_or_insert_edge(struct holder_graph *holders, uint32_t edge, uint32_t target)
{
    if (holders->incoming)
        holders->incoming[--holders->starts[target]] = edge;
    else
        holders->starts[target]++;
}

static void visit_edges(struct holder_graph *holders)
{
    const struct graph *graph = holders->graph;

    for (uint32_t i = (uint32_t)arrlenu(holders->roots); i--;)
        count_or_insert_edge(holders, holders->reference_count + i, holders->roots[i].object);
    for (uint32_t holder = 0; holder < graph->count; holder++) {
        if (!graph_reaches_by(graph, ROUTE_LEAK, holder))
            continue;
        for (uint32_t edge = graph->starts[holder]; edge < graph->starts[holder + 1]; edge++) {
            if (!holder_is_source(graph, graph->targets[edge]))
                count_or_insert_edge(holders, edge, graph->targets[edge]);
        }
    }
}

struct holder_graph holder_graph_build(const struct dump *dump, const struct graph *graph,
                                       const struct thread_table *threads)
{
    struct holder_graph holders = {
        .graph = graph,
        .reference_count = graph->starts[graph->count],
        .roots = list_roots(dump, graph, threads),
        .starts = column_new(graph->count + 1, sizeof(uint32_t)),
    };

    visit_edges(&holders);
    for (uint32_t i = 0; i < graph->count; i++)
        holders.starts[i + 1] += holders.starts[i];
    holders.incoming = column_new(holders.starts[graph->count] + 1, sizeof(uint32_t));
    visit_edges(&holders);
    return holders;
}

void holder_graph_clear(struct holder_graph *holders)
{
    arrfree(holders->roots);
    free(holders->starts);
    free(holders->incoming);
}

uint32_t holder_graph_get_holder(const struct holder_graph *holders, uint32_t edge)
{
    const uint32_t *starts = holders->graph->starts;
    uint32_t holder = 0;

    if (edge >= holders->reference_count)
        return IS_ROOT;
    for (uint32_t count = holders->graph->count; count > 1;) {
        uint32_t half = count / 2;

        holder += starts[holder + half] <= edge ? half : 0;
        count -= half;
    }
    return holder;
}

struct reference holder_graph_get_reference(const struct holder_graph *holders, uint32_t edge)
{
    const struct graph *graph = holders->graph;

    if (edge < holders->reference_count)
        return (struct reference){holder_graph_get_holder(holders, edge), graph->targets[edge],
                                  graph->slots[edge], 0};
    const struct dump_root *root = &holders->roots[edge - holders->reference_count];
    return (struct reference){IS_ROOT, root->object, root->kind, root->thread};
}

uint32_t holder_graph_find_route_edge(struct holder_graph *holders, uint32_t object)
{
    const struct routes *routes = &holders->graph->routes[ROUTE_LEAK];
    uint32_t first = holders->starts[object], i = first;

    for (; i + 1 < holders->starts[object + 1]; i++) {
        struct reference reference = holder_graph_get_reference(holders, holders->incoming[i]);

        if (reference.holder == routes->parents[object] && reference.slot == routes->ways[object])
            break;
    }
    uint32_t edge = holders->incoming[i];
    holders->incoming[i] = holders->incoming[first];
    holders->incoming[first] = edge;
    return edge;
}
