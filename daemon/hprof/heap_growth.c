#include "hprof/heap_growth.h"

#include "base/progress.h"

/* What lies deeper counts towards the position at this depth. */
constexpr size_t MAX_DEPTH = 64;
/* A position or a path group, with spare capacity in its array and its table. */
constexpr uint64_t POSITION_COST = 2 * sizeof(struct tree_position) + 48;

/* An object on the way down the dominator tree. */
struct ancestor {
    uint32_t object, position;
    uint32_t depth; /* of its position */
};

static uint32_t *order_by_rank(const struct analysis *analysis, uint32_t *count)
{
    uint32_t *objects = column_new(analysis->graph.count, sizeof(*objects));

    *count = 0;
    for (uint32_t object = 0; object < analysis->graph.count; object++) {
        if (!graph_reaches(&analysis->graph, object))
            continue;
        objects[analysis->retention.ranks[object]] = object;
        (*count)++;
    }
    return objects;
}

static uint64_t hash_step(const struct dump *dump, uint64_t hash, const char *field,
                          uint32_t object)
{
    hash = shape_append(hash + dump->objects[object].kind, field);
    return shape_append(hash, dump_class_name(dump, object));
}

/* The shortest path to an object from the last class or root on it. paths_shape() would need twenty
 * times the memory. */
struct path_digest {
    uint32_t hash : 24;
    uint32_t depth : 8; /* 0 until it is computed */
};

static struct path_digest extend_digest(const struct analysis *analysis,
                                        const struct path_digest *digests, uint32_t object)
{
    const struct dump *dump = analysis->dump;
    const struct routes *routes = &analysis->graph.routes[ROUTE_SHORTEST];
    uint32_t holder = routes->parents[object];

    if (holder == IS_ROOT || dump->objects[object].kind == OBJECT_CLASS)
        return (struct path_digest){hash_step(dump, 0, nullptr, object) >> 40, 1};
    struct path_digest digest = digests[holder];
    if (digest.depth == MAX_DEPTH || dump_are_alike(dump, holder, object))
        return digest;
    const char *field = step_get(dump, holder, routes->ways[object]).field;
    digest.hash = hash_step(dump, digest.hash, field, object) >> 40;
    digest.depth++;
    return digest;
}

static struct path_digest *compute_path_digests(const struct analysis *analysis)
{
    const struct graph *graph = &analysis->graph;
    struct path_digest *digests = column_new(graph->count, sizeof(*digests));
    uint32_t *pending = nullptr;

    for (uint32_t last = 0; last < graph->count; last++) {
        if (!graph_reaches(graph, last))
            continue;
        for (uint32_t object = last; object != IS_ROOT && !digests[object].depth;
             object = graph->routes[ROUTE_SHORTEST].parents[object])
            arrput(pending, object);
        while (arrlenu(pending)) {
            uint32_t object = arrpop(pending);

            digests[object] = extend_digest(analysis, digests, object);
        }
    }
    arrfree(pending);
    return digests;
}

/* A dominator that refers to the object itself is also its holder on every shortest path. */
static uint64_t compute_key(const struct analysis *analysis, uint64_t parent_key,
                            uint32_t dominator, uint32_t object)
{
    const struct dump *dump = analysis->dump;
    const struct routes *routes = &analysis->graph.routes[ROUTE_SHORTEST];
    const char *field = nullptr;

    if (dominator != IS_ROOT && routes->parents[object] == dominator)
        field = step_get(dump, dominator, routes->ways[object]).field;
    return hash_step(dump, parent_key, field, object);
}

static uint32_t add_to_position(struct heap_summary *summary, const struct analysis *analysis,
                                struct ancestor above, uint32_t object)
{
    uint64_t key =
        compute_key(analysis, summary->positions[above.position].key, above.object, object);
    uint64_t *index = table_entry(&summary->position_by_key, key);

    if (!*index) {
        dump_reserve(analysis->dump, POSITION_COST);
        *index = arrlenu(summary->positions);
        arrput(summary->positions, ((struct tree_position){.key = key, .parent = above.position}));
    }
    summary->positions[*index].retained_bytes += analysis->retention.bytes[object];
    return (uint32_t)*index;
}

static void add_to_path_group(struct heap_summary *summary, const struct analysis *analysis,
                              uint32_t position, struct path_digest digest, uint32_t object)
{
    const uint64_t *retained_bytes = analysis->retention.bytes;
    uint64_t key = summary->positions[position].key + digest.hash;
    uint64_t *index = table_entry(&summary->path_group_by_key, key);

    if (!*index) {
        dump_reserve(analysis->dump, POSITION_COST);
        *index = arrlenu(summary->path_groups);
        arrput(summary->path_groups, ((struct path_group){key, position, object, 0}));
    }
    struct path_group *group = &summary->path_groups[*index];
    group->retained_bytes += retained_bytes[object];
    if (retained_bytes[object] > retained_bytes[group->example])
        group->example = object;
}

/* The nodes of a list or a tree share the position of the first, so its depth changes nothing. */
static void find_positions(struct heap_summary *summary, const struct analysis *analysis)
{
    const struct retention *retention = &analysis->retention;
    uint32_t count, *objects = order_by_rank(analysis, &count);
    struct path_digest *digests = compute_path_digests(analysis);
    struct ancestor *ancestors = nullptr;

    arrput(summary->path_groups, (struct path_group){0});
    arrput(summary->positions, (struct tree_position){0});
    arrput(ancestors, (struct ancestor){.object = IS_ROOT});
    for (uint32_t rank = 0; rank < count && !dump_has_failed(analysis->dump); rank++) {
        uint32_t object = objects[rank];

        progress_show_seldom("summarising the heap", rank, count);
        while (arrlenu(ancestors) > 1 &&
               !retention_includes(retention, arrlast(ancestors).object, object))
            (void)arrpop(ancestors);
        struct ancestor above = arrlast(ancestors), entry = {object, above.position, above.depth};
        if (above.object == IS_ROOT || !dump_are_alike(analysis->dump, above.object, object)) {
            if (above.depth == MAX_DEPTH) {
                rank += retention->counts[object] - 1;
                continue;
            }
            entry.position = add_to_position(summary, analysis, above, object);
            add_to_path_group(summary, analysis, entry.position, digests[object], object);
            entry.depth++;
        }
        summary->positions[entry.position].object_count++;
        arrput(ancestors, entry);
    }
    arrfree(ancestors);
    free(digests);
    free(objects);
}

/* What no position below accounts for: the objects' own bytes, native ones included. */
static void compute_own_bytes(struct heap_summary *summary)
{
    array_for_each (position, summary->positions) {
        position->own_bytes = position->retained_bytes;
        if (position->parent)
            summary->positions[position->parent].own_bytes -= position->retained_bytes;
    }
}

struct heap_summary *heap_summary_new(const struct analysis *analysis)
{
    const struct dump *dump = analysis->dump;
    const struct census *census = &analysis->census;
    struct heap_summary *summary = NEW(struct heap_summary);

    summary->name = must_strdup(dump->file->name);
    summary->problem = dump->problem ? must_strdup(dump->problem) : nullptr;
    summary->is_android = dump->is_android;
    summary->lacks_objects = dump->lacks_objects;
    summary->time_ms = dump->time_ms;
    summary->totals[TOTAL_REACHABLE_OBJECTS] = census->reachable.objects;
    summary->totals[TOTAL_REACHABLE_BYTES] = census->reachable.bytes;
    summary->totals[TOTAL_NATIVE_BYTES] = census->native_bytes;
    summary->totals[TOTAL_JNI_GLOBALS] = dump->root_counts[ROOT_JNI_GLOBAL];
    summary->totals[TOTAL_BITMAPS] = arrlenu(analysis->bitmaps.holders.objects);
    summary->totals[TOTAL_SUBJECTS] = arrlenu(analysis_get_subjects(analysis)->objects);
    sh_new_arena(summary->classes);
    array_for_each (row, census->rows)
        shput(summary->classes, row->name, row->reachable);
    find_positions(summary, analysis);
    compute_own_bytes(summary);
    progress_hide();
    if (!dump_has_failed(dump))
        return summary;
    heap_summary_free(summary);
    return nullptr;
}

void heap_summary_free(struct heap_summary *summary)
{
    if (!summary)
        return;
    free(summary->name);
    free(summary->problem);
    shfree(summary->classes);
    arrfree(summary->positions);
    hot_table_clear(&summary->position_by_key);
    arrfree(summary->path_groups);
    hot_table_clear(&summary->path_group_by_key);
    free(summary);
}

static int compare_class_growth(const void *a, const void *b)
{
    const struct class_growth *first = a, *second = b;

    return COMPARE(heap_growth_subtract(second->after.bytes, second->before.bytes),
                   heap_growth_subtract(first->after.bytes, first->before.bytes))
               ?: strcmp(first->name, second->name);
}

static struct class_growth *compare_classes(struct class_count *before, struct class_count *after)
{
    struct class_growth *rows = nullptr;

    map_for_each (class, after) {
        struct headcount earlier = shget(before, class->key);

        if (earlier.objects != class->value.objects || earlier.bytes != class->value.bytes)
            arrput(rows, ((struct class_growth){class->key, earlier, class->value}));
    }
    map_for_each (class, before) {
        if (class->value.objects && shgeti(after, class->key) < 0)
            arrput(rows, ((struct class_growth){.name = class->key, .before = class->value}));
    }
    array_sort(rows, compare_class_growth);
    return rows;
}

static int compare_holder_growth(const void *a, const void *b)
{
    const struct holder_growth *first = a, *second = b;

    return COMPARE(second->bytes_after - second->bytes_before,
                   first->bytes_after - first->bytes_before)
               ?: COMPARE(first->example, second->example);
}

/* One more thread does not explain that the threads retain ten times as much. */
static bool is_explained_by_count(const struct tree_position *before,
                                  const struct tree_position *after)
{
    if (after->object_count <= before->object_count)
        return false;
    return (double)after->retained_bytes * before->object_count <=
           2.0 * (double)before->retained_bytes * after->object_count;
}

struct growth_example {
    bool is_set;
    uint32_t object;
    int64_t added_bytes;
};

/* For each position of `after`, the example of its path group that grew most. */
static struct growth_example *select_examples(const struct heap_summary *before,
                                              const struct heap_summary *after)
{
    struct growth_example *examples = must_calloc(arrlenu(after->positions), sizeof(*examples));

    array_for_each (later, after->path_groups) {
        const struct path_group *earlier =
            &before->path_groups[table_get(&before->path_group_by_key, later->key)];
        int64_t added_bytes = heap_growth_subtract(later->retained_bytes, earlier->retained_bytes);
        struct growth_example *example = &examples[later->position];

        if (!example->is_set || added_bytes > example->added_bytes)
            *example = (struct growth_example){true, later->example, added_bytes};
    }
    return examples;
}

/* Reports the highest positions that gained objects, with all that those retain, and above them
 * the objects that grew themselves. No byte is in two rows. */
static struct holder_growth *compare_positions(const struct heap_summary *before,
                                               const struct heap_summary *after)
{
    bool *is_covered = must_calloc(arrlenu(after->positions), sizeof(bool));
    struct growth_example *examples = select_examples(before, after);
    struct holder_growth *rows = nullptr;

    for (size_t i = 1; i < arrlenu(after->positions); i++) {
        const struct tree_position *later = &after->positions[i];
        /* A new position gets the first, which is all zeroes. */
        const struct tree_position *earlier =
            &before->positions[table_get(&before->position_by_key, later->key)];
        struct holder_growth row = {examples[i].object, earlier->object_count, later->object_count,
                                    earlier->own_bytes, later->own_bytes};

        is_covered[i] = is_covered[later->parent];
        if (is_covered[i])
            continue;
        is_covered[i] = is_explained_by_count(earlier, later);
        if (is_covered[i]) {
            row.bytes_before = earlier->retained_bytes;
            row.bytes_after = later->retained_bytes;
        }
        if (row.bytes_after > row.bytes_before)
            arrput(rows, row);
    }
    free(is_covered);
    free(examples);
    array_sort(rows, compare_holder_growth);
    return rows;
}

struct heap_growth heap_growth_compute(const struct heap_summary *before,
                                       const struct heap_summary *after)
{
    return (struct heap_growth){before, after, compare_classes(before->classes, after->classes),
                                compare_positions(before, after)};
}

void heap_growth_clear(struct heap_growth *growth)
{
    arrfree(growth->classes);
    arrfree(growth->holders);
}
