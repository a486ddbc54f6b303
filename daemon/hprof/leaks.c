#include "hprof/leaks.h"

#include "base/progress.h"
#include "hprof/leak_route.h"
#include "hprof/suppression_search.h"

/* The route's parents and ways. The search's memory is free again before the dominators need it. */
constexpr uint64_t ROUTE_COST = sizeof(uint32_t) + sizeof(uint16_t);

static bool find_leak_route(struct dump *dump, struct graph *graph,
                            const struct thread_table *threads)
{
    if (!dump_reserve(dump, ROUTE_COST * graph->count))
        return false;
    leak_route_find(graph, dump, threads);
    return true;
}

static void remove_suppressed(struct leak_set *set, struct holding *holding,
                              const struct dump *dump, const struct graph *graph,
                              const struct thread_table *threads,
                              const struct suppression_list *suppressions)
{
    struct suppression_search *search = suppression_search_run(dump, graph, threads, suppressions);
    size_t count = 0;

    array_for_each (object, holding->objects) {
        struct suppression *match = suppression_search_get_match(search, *object);

        if (match)
            arrput(set->suppressed, ((struct suppressed_object){*object, match}));
        else
            holding->objects[count++] = *object;
    }
    arrsetlen(holding->objects, count);
    suppression_search_free(search);
}

void leaks_suppress(struct leak_set *set, struct holding *holding, struct dump *dump,
                    struct graph *graph, const struct thread_table *threads,
                    const struct suppression_list *suppressions)
{
    if (suppressions && arrlenu(holding->objects) && find_leak_route(dump, graph, threads))
        remove_suppressed(set, holding, dump, graph, threads, suppressions);
}

static void list_candidates(struct leak_set *set, struct holding *holding,
                            const struct graph *graph)
{
    for (uint32_t object = 0; object < graph->count; object++) {
        if (!lifecycle_get(graph, object)->leak_key)
            continue;
        if (graph_reaches(graph, object))
            arrput(holding->objects, object);
        else
            set->unreachable_count++;
    }
}

/* The search has a limit, so the first leak of each class comes before all the others. */
static void find_cuts(struct leak_set *set, struct holder_search *search, const struct dump *dump)
{
    struct hot_table seen_classes = {0};
    struct leak **later = nullptr;

    array_for_each (leak, set->leaks) {
        if ((*table_entry(&seen_classes, dump->objects[leak->object].class))++)
            arrput(later, leak);
        else
            leak->cut = holder_search_find_cut(search, leak->object);
    }
    array_for_each (leak, later) {
        progress_show("finding what holds each leak", (uint64_t)(leak - later), arrlenu(later));
        (*leak)->cut = holder_search_find_cut(search, (*leak)->object);
    }
    arrfree(later);
    hot_table_clear(&seen_classes);
}

void leaks_find(struct leak_set *set, struct holding *holding, struct dump *dump,
                struct graph *graph, const struct thread_table *threads,
                const struct suppression_list *suppressions)
{
    list_candidates(set, holding, graph);
    dump_reserve(dump, 2 * sizeof(struct leak) * arrlenu(holding->objects));
    if (!holding->objects || !find_leak_route(dump, graph, threads))
        return;
    if (suppressions)
        remove_suppressed(set, holding, dump, graph, threads, suppressions);
    size_t count = 0;
    array_for_each (object, holding->objects) {
        if (!graph_reaches_by(graph, ROUTE_LEAK, *object)) {
            set->transient_count++;
            continue;
        }
        holding->objects[count++] = *object;
        arrput(set->leaks, (struct leak){.object = *object});
    }
    arrsetlen(holding->objects, count);
    struct holder_search *search =
        count ? holder_search_new(dump, graph, threads, holding->objects) : nullptr;
    if (!search)
        return;
    find_cuts(set, search, dump);
    holder_search_free(search);
}

static int compare_suppressions(const void *a, const void *b)
{
    return COMPARE(((const struct suppressed_object *)a)->suppression,
                   ((const struct suppressed_object *)b)->suppression);
}

void leaks_count_suppressed(struct leak_set *set, const struct retention *retention)
{
    size_t count = arrlenu(set->suppressed);
    uint32_t *objects = must_calloc(count + 1, sizeof(*objects));

    array_sort(set->suppressed, compare_suppressions);
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct suppression *suppression = set->suppressed[first].suppression;

        for (; end < count && set->suppressed[end].suppression == suppression; end++)
            objects[end] = set->suppressed[end].object;
        suppression->leak_count = end - first;
        suppression->bytes = holding_sum_retained(retention, objects + first, end - first).bytes;
    }
    set->suppressed_retained = holding_sum_retained(retention, objects, count);
    free(objects);
}

void leaks_clear(struct leak_set *set)
{
    array_for_each (leak, set->leaks)
        cut_clear(&leak->cut);
    arrfree(set->leaks);
    arrfree(set->suppressed);
}

const struct leak *leaks_get(const struct leak_set *set, uint32_t object)
{
    return objects_search(set->leaks, object);
}

struct path leak_get_path(const struct leak *leak, struct paths *paths, size_t most_steps)
{
    struct path path = paths_get(paths, ROUTE_LEAK, leak->object, most_steps);

    if (leak->cut.chains)
        path.blame = paths_blame_reference(paths, leak->cut.chains[0][0]);
    array_for_each (step, path.steps) {
        array_for_each (target, leak->cut.alternatives)
            step->frees |= step->class && step->target == *target;
    }
    array_for_each (target, leak->cut.alternatives)
        path.root_frees |= paths->graph->routes[ROUTE_LEAK].parents[*target] == IS_ROOT;
    return path;
}

uint64_t leaks_compute_shape(struct paths *paths, uint32_t object, const void *set)
{
    const struct cut *cut = &leaks_get(set, object)->cut;
    uint64_t shape = paths_shape(paths, ROUTE_LEAK, object) + paths->graph->lifecycles[object];

    array_for_each (chain, cut->chains)
        shape += paths_hash_reference(paths, **chain);
    return shape;
}
