#include "hprof/leak_route.h"

/* Each priority's roots are followed to the end before the next's. A static field says more than a
 * local variable that holds the same object, and both say more than the zygote's roots. */
enum root_priority {
    PRIORITY_GLOBAL,
    PRIORITY_LOCAL,
    PRIORITY_INTERNAL,
    PRIORITY_COUNT,
};

static bool is_local(enum root_kind kind)
{
    return root_terms[kind].numbers && kind != ROOT_THREAD_OBJECT;
}

static enum root_priority get_priority(enum root_kind kind)
{
    if (root_is_internal(kind))
        return PRIORITY_INTERNAL;
    return is_local(kind) || kind == ROOT_MONITOR ? PRIORITY_LOCAL : PRIORITY_GLOBAL;
}

/* The main thread returns to its Looper within milliseconds. Only the locals of that loop last, and
 * those hold objects that are known to be alive; the message that it is handling is not one. */
bool leak_route_is_transient(const struct graph *graph, const struct thread_table *threads,
                             const struct dump_root *root)
{
    if (root->kind == ROOT_FINALIZING || root->kind == ROOT_REFERENCE_CLEANUP ||
        root->kind == ROOT_DEBUGGER)
        return true;
    const struct dump_thread *thread =
        is_local(root->kind) ? threads_get(threads, root->thread) : nullptr;
    if (!thread)
        return false;
    if (!thread->is_main)
        return thread->is_housekeeping;
    return lifecycle_get_state(graph, root->object) != STATE_ALIVE ||
           graph->lifecycles[root->object] == LIFECYCLE_PENDING_MESSAGE;
}

static bool is_leaking(const struct graph *graph, uint32_t object)
{
    return lifecycle_get_state(graph, object) == STATE_LEAKING;
}

static void add_roots(struct route_search *search, const struct dump *dump,
                      const struct thread_table *threads, enum root_priority priority)
{
    for (unsigned kind = 0; kind < ROOT_KIND_COUNT; kind++) {
        if (get_priority(kind) != priority || !dump->root_counts[kind])
            continue;
        array_for_each (root, dump->roots) {
            if (root->kind == kind && root->object != NO_OBJECT &&
                !leak_route_is_transient(search->graph, threads, root))
                route_search_add(search, root->object, IS_ROOT, kind);
        }
    }
}

void leak_route_find(struct graph *graph, const struct dump *dump,
                     const struct thread_table *threads)
{
    struct route_search search = route_search_begin(graph, ROUTE_LEAK);
    uint32_t next = 0;

    for (unsigned priority = 0; priority < PRIORITY_COUNT; priority++) {
        add_roots(&search, dump, threads, priority);
        for (; next < search.queued_count; next++) {
            if (!is_leaking(graph, search.queue[next]))
                route_search_expand(&search, search.queue[next]);
        }
    }
    uint32_t direct_count = search.queued_count;
    for (next = 0; next < search.queued_count; next++) {
        uint32_t object = search.queue[next];

        if (next >= direct_count && !is_leaking(graph, object))
            graph->lifecycles[object] = LIFECYCLE_HELD_BY_LEAK;
        if (is_leaking(graph, object))
            route_search_expand(&search, object);
    }
    route_search_end(&search);
}
