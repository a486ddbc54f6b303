/* Lengauer and Tarjan's algorithm with path halving: O(m log n), and no recursion. Vertices are
 * known by their place in a depth-first search. */
#include "hprof/dominators.h"

#include <sys/param.h>

#include "base/progress.h"

struct search {
    uint32_t count;
    uint32_t *objects;
    uint32_t *places;    /* by object; 0 if it has not been met */
    uint32_t *ancestors; /* at first, the parent in the search */
    uint32_t *semis;     /* semi-dominators */
    uint32_t *labels;    /* the vertex of lowest semi between here and the ancestor */
    /* The holders of v that came after it are at later[later_starts[v]] and on. */
    uint32_t *later_starts, *later;
};

static uint32_t *new_numbers(size_t count)
{
    return column_new(count, sizeof(uint32_t));
}

static bool is_root(const struct graph *graph, uint32_t object)
{
    return graph->routes[ROUTE_SHORTEST].parents[object] == IS_ROOT;
}

/* The way back is by the parents, and `semis` is borrowed for each vertex's next reference. */
static void search_from(struct search *search, const struct graph *graph, uint32_t object)
{
    uint32_t *next = search->semis, place = 0;

    do {
        if (!search->places[object]) {
            search->ancestors[search->count] = place;
            search->places[object] = place = search->count++;
            search->objects[place] = object;
            next[place] = graph->starts[object];
            progress_show_seldom("ordering objects", place, graph->count);
        }
        while (place && next[place] == graph->starts[search->objects[place] + 1])
            place = search->ancestors[place];
        if (place)
            object = graph->targets[next[place]++];
    } while (place);
}

/* An earlier holder is itself a candidate for the semi-dominator, so only later ones are listed;
 * and those of a root can change nothing. */
static void visit_references(struct search *search, const struct graph *graph)
{
    for (uint32_t object = 0; object < graph->count; object++) {
        uint32_t from = search->places[object];

        for (uint32_t i = graph->starts[object]; from && i < graph->starts[object + 1]; i++) {
            uint32_t to = graph->targets[i];

            if (from <= to)
                search->semis[to] = MIN(search->semis[to], from);
            else if (search->semis[to] && search->later)
                search->later[--search->later_starts[to]] = from;
            else if (search->semis[to])
                search->later_starts[to]++;
        }
    }
}

static void list_holders(struct search *search, struct graph *graph)
{
    /* Apart, these look-ups overlap; and they are done once for both visits. */
    for (uint32_t i = 0; i < graph->starts[graph->count]; i++)
        graph->targets[i] = search->places[graph->targets[i]];
    memcpy(search->semis, search->ancestors, search->count * sizeof(uint32_t));
    for (uint32_t object = 0; object < graph->count; object++) {
        if (is_root(graph, object))
            search->semis[search->places[object]] = 0;
    }
    search->later_starts = new_numbers(search->count + 1);
    visit_references(search, graph);
    for (uint32_t i = 0; i < search->count; i++)
        search->later_starts[i + 1] += search->later_starts[i];
    search->later = new_numbers(search->later_starts[search->count]);
    visit_references(search, graph);
}

static uint32_t lower(const struct search *search, uint32_t a, uint32_t b)
{
    return search->semis[b] < search->semis[a] ? b : a;
}

/* The vertex of lowest semi among this one and its ancestors that come after `current`. */
static uint32_t evaluate(struct search *search, uint32_t vertex, uint32_t current)
{
    uint32_t *ancestors = search->ancestors, *labels = search->labels, best = vertex;

    for (; vertex > current; vertex = ancestors[vertex]) {
        uint32_t ancestor = ancestors[vertex];

        if (ancestor > current) {
            labels[vertex] = lower(search, labels[vertex], labels[ancestor]);
            ancestors[vertex] = ancestors[ancestor];
        }
        best = lower(search, best, labels[vertex]);
    }
    return best;
}

/* Until its answer is known, a vertex's entry in `above` heads the list of those whose
 * semi-dominator it is, and then links it into the list of its own semi-dominator. */
static uint32_t *solve(struct search *search)
{
    uint32_t *above = new_numbers(search->count), *semis = search->semis;

    search->labels = new_numbers(search->count);
    for (uint32_t vertex = search->count; vertex--;) {
        progress_show_seldom("finding dominators", search->count - vertex, search->count);
        for (uint32_t waiting = above[vertex], next; waiting; waiting = next) {
            uint32_t lowest = evaluate(search, waiting, vertex);

            next = above[waiting];
            above[waiting] = semis[lowest] < vertex ? lowest : vertex;
        }
        for (uint32_t i = search->later_starts[vertex]; i < search->later_starts[vertex + 1]; i++) {
            uint32_t lowest = evaluate(search, search->later[i], vertex);

            semis[vertex] = MIN(semis[vertex], semis[lowest]);
        }
        search->labels[vertex] = vertex;
        above[vertex] = above[semis[vertex]];
        above[semis[vertex]] = vertex;
    }
    for (uint32_t vertex = 1; vertex < search->count; vertex++) {
        if (above[vertex] != semis[vertex])
            above[vertex] = above[above[vertex]];
    }
    return above;
}

struct dominators dominators_find(struct graph *graph)
{
    struct search search = {
        .count = 1,
        .objects = new_numbers(graph->count + 1),
        .places = new_numbers(graph->count),
        .ancestors = new_numbers(graph->count + 1),
        .semis = new_numbers(graph->count + 1),
    };

    for (uint32_t object = 0; object < graph->count; object++) {
        if (is_root(graph, object))
            search_from(&search, graph, object);
    }
    /* The next step needs the most memory, and can do without this. */
    free(search.objects);
    list_holders(&search, graph);
    graph_drop_references(graph);
    search.objects = new_numbers(search.count);
    for (uint32_t object = 0; object < graph->count; object++)
        search.objects[search.places[object]] = object;
    free(search.places);
    struct dominators dominators = {search.count, search.objects, solve(&search)};
    free(search.ancestors);
    free(search.semis);
    free(search.labels);
    free(search.later_starts);
    free(search.later);
    return dominators;
}

void dominators_clear(struct dominators *dominators)
{
    free(dominators->objects);
    free(dominators->above);
}
