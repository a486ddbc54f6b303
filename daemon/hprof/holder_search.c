/* A leak that has a bridge needs no search. The cut of any other is that of a maximum flow from the
 * sources to the leak, by Edmonds and Karp's algorithm. A reference has capacity 1 if it is
 * clearable, and is unlimited otherwise. Every search starts at the leak's end and stops at the
 * first source, so it visits little more than the objects between the leak and its holders. */
#include "hprof/holder_search.h"

#include "hprof/bridges.h"

/* All searches together may look at each reference this often, and at a fixed number more. */
constexpr uint64_t STEPS_PER_REFERENCE = 8;
constexpr uint64_t FIXED_STEPS = 32'000'000;

struct visit {
    uint32_t object;   /* or IS_ROOT */
    uint32_t previous; /* the index of the visit that led here */
    uint32_t edge;
    bool cancels_flow; /* the edge points to `object`, and not from it */
};

struct flow {
    uint32_t edge, holder, target, amount;
    uint32_t next; /* one more than the index of the holder's next flow, or 0 */
};

struct holder_search {
    struct dump *dump;
    const struct graph *graph;
    struct holder_graph holders;
    struct bridges *bridges;
    uint64_t steps_left;

    /* By object: the number of the search that last visited it, or its side of the cut. */
    uint32_t *marks;
    uint32_t last_mark, leak_side, source_side;
    struct visit *visits;
    size_t reserved_visit_count;

    struct flow *flows;
    struct hot_table flow_by_edge, flow_by_holder; /* to one more than the index */
};

struct holder_search *holder_search_new(struct dump *dump, const struct graph *graph,
                                        const struct thread_table *threads, const uint32_t *leaks)
{
    struct holder_search *search = NEW(struct holder_search);

    search->dump = dump;
    search->graph = graph;
    search->holders = holder_graph_build(dump, graph, threads);
    search->bridges = bridges_find(&search->holders, dump, leaks);
    search->steps_left = FIXED_STEPS + STEPS_PER_REFERENCE * search->holders.reference_count;
    search->marks = column_new(graph->count, sizeof(uint32_t));
    if (search->bridges)
        return search;
    holder_search_free(search);
    return nullptr;
}

void holder_search_free(struct holder_search *search)
{
    if (search->bridges)
        bridges_free(search->bridges);
    holder_graph_clear(&search->holders);
    free(search->marks);
    arrfree(search->visits);
    free(search);
}

static struct flow *find_flow(const struct holder_search *search, const struct hot_table *table,
                              uint32_t key)
{
    uint64_t number = table_get(table, key);

    return number ? &search->flows[number - 1] : nullptr;
}

static struct flow *get_next_flow(const struct holder_search *search, const struct flow *flow)
{
    return flow->next ? &search->flows[flow->next - 1] : nullptr;
}

static void add_flow(struct holder_search *search, uint32_t edge)
{
    uint64_t *number = table_entry(&search->flow_by_edge, edge);

    if (!*number) {
        struct reference reference = holder_graph_get_reference(&search->holders, edge);
        uint64_t *first = table_entry(&search->flow_by_holder, reference.holder);

        arrput(search->flows,
               ((struct flow){edge, reference.holder, reference.target, 0, (uint32_t)*first}));
        *number = *first = arrlenu(search->flows);
    }
    search->flows[*number - 1].amount++;
}

static bool is_blocked(struct holder_search *search, uint32_t holder, uint32_t edge)
{
    const struct flow *flow = find_flow(search, &search->flow_by_edge, edge);

    return flow && flow->amount && holder_is_clearable(search->graph, holder);
}

/* Returns whether the search ends there. */
static bool add_visit(struct holder_search *search, struct visit visit)
{
    if (holder_is_source(search->graph, visit.object) ||
        search->marks[visit.object] == search->source_side) {
        arrput(search->visits, visit);
        return true;
    }
    uint32_t *mark = &search->marks[visit.object];
    if (*mark != search->last_mark && *mark != search->leak_side) {
        *mark = search->last_mark;
        arrput(search->visits, visit);
    }
    return false;
}

static bool take_step(struct holder_search *search)
{
    if (arrlenu(search->visits) > search->reserved_visit_count) {
        constexpr size_t visit_batch = 4096;

        search->reserved_visit_count += visit_batch;
        if (!dump_reserve(search->dump, 2 * visit_batch * sizeof(struct visit)))
            search->steps_left = 0;
    }
    search->steps_left -= search->steps_left > 0;
    return search->steps_left;
}

/* Breadth first through the residual graph, against its edges. If it finds a source, that is the
 * last of `visits`. It also fails when `steps_left` reaches 0. */
static bool find_source(struct holder_search *search, uint32_t start)
{
    search->marks[start] = ++search->last_mark;
    array_clear(search->visits);
    arrput(search->visits, (struct visit){.object = start});
    for (uint32_t index = 0; index < arrlenu(search->visits) && take_step(search); index++) {
        uint32_t object = search->visits[index].object;

        for (uint32_t i = search->holders.starts[object]; i < search->holders.starts[object + 1];
             i++) {
            uint32_t edge = search->holders.incoming[i],
                     holder = holder_graph_get_holder(&search->holders, edge);

            if (!take_step(search))
                return false;
            if (!is_blocked(search, holder, edge) &&
                add_visit(search, (struct visit){holder, index, edge, false}))
                return true;
        }
        for (const struct flow *flow = find_flow(search, &search->flow_by_holder, object); flow;
             flow = get_next_flow(search, flow)) {
            if (flow->amount &&
                add_visit(search, (struct visit){flow->target, index, flow->edge, true}))
                return true;
        }
    }
    return false;
}

/* Returns the size of the flow, or 0 if that is over MAX_CUT_SIZE. The first unit takes the path
 * that is shown, so `flows` starts with that path's references, from the leak backwards. */
static unsigned maximise_flow(struct holder_search *search, uint32_t leak)
{
    const uint32_t *parents = search->graph->routes[ROUTE_LEAK].parents;

    for (uint32_t object = leak; !holder_is_source(search->graph, object) && take_step(search);
         object = parents[object])
        add_flow(search, holder_graph_find_route_edge(&search->holders, object));
    for (unsigned size = 1; size <= MAX_CUT_SIZE; size++) {
        if (!find_source(search, leak))
            return size;
        for (size_t i = arrlenu(search->visits) - 1; i; i = search->visits[i].previous) {
            if (search->visits[i].cancels_flow)
                find_flow(search, &search->flow_by_edge, search->visits[i].edge)->amount--;
            else
                add_flow(search, search->visits[i].edge);
        }
    }
    return 0;
}

static void mark_leak_side(struct holder_search *search)
{
    array_for_each (visit, search->visits)
        search->marks[visit->object] = search->leak_side;
}

/* Whether no source reaches `object` in the residual graph. Each answer is kept. */
static bool is_on_leak_side(struct holder_search *search, uint32_t object)
{
    if (holder_is_source(search->graph, object) || search->marks[object] == search->source_side)
        return false;
    if (search->marks[object] == search->leak_side)
        return true;
    if (!find_source(search, object)) {
        mark_leak_side(search);
        return true;
    }
    for (size_t i = arrlenu(search->visits) - 1; i;) {
        i = search->visits[i].previous;
        search->marks[search->visits[i].object] = search->source_side;
    }
    return false;
}

/* Follows one unit of the flow from `first` to `end`, and takes it out of the flow. */
static struct reference *take_chain(struct holder_search *search, struct flow *first, uint32_t end)
{
    struct reference *chain = nullptr;

    for (struct flow *flow = first; flow;) {
        uint32_t target = flow->target;

        flow->amount--;
        arrput(chain, holder_graph_get_reference(&search->holders, flow->edge));
        flow = target == end ? nullptr : find_flow(search, &search->flow_by_holder, target);
        while (flow && !flow->amount)
            flow = get_next_flow(search, flow);
    }
    dump_reserve(search->dump, 2 * arrcap(chain) * sizeof(*chain));
    return chain;
}

/* Of the minimum cuts it takes the one nearest the sources, which frees the most. */
static struct cut extract_cut(struct holder_search *search, uint32_t leak, unsigned size)
{
    struct flow *crossings[MAX_CUT_SIZE];
    unsigned count = 0;
    struct cut cut = {0};

    mark_leak_side(search);
    array_for_each (flow, search->flows) {
        if (count < size && flow->amount && is_on_leak_side(search, flow->target) &&
            !is_on_leak_side(search, flow->holder))
            crossings[count++] = flow;
    }
    for (unsigned i = 0; i < count; i++) {
        uint32_t end = i ? leak : crossings[i]->target;

        arrput(cut.chains, take_chain(search, crossings[i], end));
    }
    return cut;
}

static struct cut find_cut_by_flow(struct holder_search *search, uint32_t object)
{
    struct cut cut = {0};

    search->leak_side = ++search->last_mark;
    search->source_side = ++search->last_mark;
    unsigned size = maximise_flow(search, object);
    if (size && search->steps_left)
        cut = extract_cut(search, object, size);
    if (!search->steps_left)
        cut_clear(&cut);
    arrfree(search->flows);
    hot_table_clear(&search->flow_by_edge);
    hot_table_clear(&search->flow_by_holder);
    return cut;
}

struct cut holder_search_find_cut(struct holder_search *search, uint32_t object)
{
    struct cut cut = {.alternatives = bridges_list_targets(search->bridges, object)};
    struct reference *chain = nullptr;

    if (!cut.alternatives)
        return find_cut_by_flow(search, object);
    uint32_t edge = holder_graph_find_route_edge(&search->holders, arrlast(cut.alternatives));
    arrput(chain, holder_graph_get_reference(&search->holders, edge));
    arrput(cut.chains, chain);
    dump_reserve(search->dump, arrcap(cut.alternatives) * sizeof(*cut.alternatives) +
                                   2 * arrcap(chain) * sizeof(*chain));
    return cut;
}

void cut_clear(struct cut *cut)
{
    array_for_each (chain, cut->chains)
        arrfree(*chain);
    arrfree(cut->chains);
    arrfree(cut->alternatives);
}
