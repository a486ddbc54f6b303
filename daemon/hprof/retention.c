#include "hprof/retention.h"

#define LARGE_SHARE 100
#define OWN_SHARE 5

static void own_sizes(struct retention *retention, const struct graph *graph,
                      const struct native_size *natives)
{
    for (uint32_t object = 0; object < graph->count; object++) {
        if (graph_reaches(graph, object)) {
            retention->bytes[object] = graph_size(graph, object);
            retention->counts[object] = 1;
        }
    }
    array_for_each (native, natives)
        retention->bytes[native->object] +=
            graph_reaches(graph, native->object) ? native->bytes : 0;
}

/* Sums up the tree. The top of it is a thread or a class loader that retains everything, which
 * tells nobody anything. So an object counts as large only by the bytes that no large object below
 * it explains, and a linked structure is put down to its first node. */
static void add_up(struct retention *retention, const struct dominators *tree,
                   const struct dump *dump, uint32_t **largest)
{
    uint64_t *explained = column_new(tree->count, sizeof(*explained)), total = 0;

    for (uint32_t object = 0; object < dump->count; object++)
        total += retention->bytes[object];
    for (uint32_t place = tree->count; --place;) {
        uint32_t object = tree->objects[place], above = tree->above[place];
        uint32_t holder = tree->objects[above];
        uint64_t bytes = retention->bytes[object], rest = bytes - explained[place];

        if (rest > total / LARGE_SHARE && rest >= bytes / OWN_SHARE &&
            !(above && dump_are_alike(dump, holder, object))) {
            arrput(*largest, object);
            explained[place] = bytes;
        }
        if (above) {
            explained[above] += explained[place];
            retention->bytes[holder] += bytes;
            retention->counts[holder] += retention->counts[object];
        }
    }
    free(explained);
}

/* Once a place has its rank, its entry in `above` becomes the next rank to give out below it. */
static void rank(struct retention *retention, struct dominators *tree)
{
    tree->above[0] = 0;
    for (uint32_t place = 1; place < tree->count; place++) {
        uint32_t object = tree->objects[place], *next = &tree->above[tree->above[place]];

        retention->ranks[object] = *next;
        *next += retention->counts[object];
        tree->above[place] = retention->ranks[object] + 1;
    }
}

static int lower_rank_first(const void *a, const void *b)
{
    return COMPARE(((const struct native_before *)a)->rank,
                   ((const struct native_before *)b)->rank);
}

struct retention retention_find(struct graph *graph, const struct dump *dump,
                                const struct native_size *natives, uint32_t **largest)
{
    struct dominators tree = dominators_find(graph);
    struct retention retention = {
        .bytes = column_new(graph->count, sizeof(uint64_t)),
        .counts = column_new(graph->count, sizeof(uint32_t)),
    };

    own_sizes(&retention, graph, natives);
    add_up(&retention, &tree, dump, largest);
    retention.ranks = column_new(graph->count, sizeof(uint32_t));
    rank(&retention, &tree);
    dominators_clear(&tree);
    array_for_each (native, natives) {
        if (graph_reaches(graph, native->object))
            arrput(retention.natives,
                   ((struct native_before){retention.ranks[native->object], native->bytes}));
    }
    array_sort(retention.natives, lower_rank_first);
    for (size_t i = 1; i < arrlenu(retention.natives); i++)
        retention.natives[i].bytes += retention.natives[i - 1].bytes;
    return retention;
}

void retention_clear(struct retention *retention)
{
    free(retention->bytes);
    free(retention->counts);
    free(retention->ranks);
    arrfree(retention->natives);
}

static uint64_t native_bytes_below(const struct retention *retention, uint32_t rank)
{
    size_t low = 0, high = arrlenu(retention->natives);

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (retention->natives[middle].rank < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? retention->natives[low - 1].bytes : 0;
}

uint64_t retention_native_bytes(const struct retention *retention, uint32_t object)
{
    uint32_t rank = retention->ranks[object];

    return native_bytes_below(retention, rank + retention->counts[object]) -
           native_bytes_below(retention, rank);
}
