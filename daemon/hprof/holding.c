#include "hprof/holding.h"

#include "base/progress.h"

static int lower_rank_first(const void *a, const void *b, void *ranks)
{
    return COMPARE(((uint32_t *)ranks)[*(const uint32_t *)a],
                   ((uint32_t *)ranks)[*(const uint32_t *)b]);
}

static int larger_first(const void *a, const void *b, void *bytes)
{
    return COMPARE(((uint64_t *)bytes)[*(const uint32_t *)b],
                   ((uint64_t *)bytes)[*(const uint32_t *)a])
               ?: dump_compare_objects(a, b);
}

static int heavier_first(const void *a, const void *b)
{
    const struct held_group *first = a, *second = b;

    return COMPARE(second->weight, first->weight) ?: COMPARE(*first->members, *second->members);
}

/* The objects are in the order of their ranks. */
static struct retained retained_by(const struct retention *retention, const uint32_t *objects,
                                   size_t count)
{
    struct retained retained = {0};

    for (size_t i = 0, outer = 0; i < count; i++) {
        if (i && retention_includes(retention, objects[outer], objects[i]))
            continue;
        outer = i;
        retained.bytes += retention->bytes[objects[i]];
        retained.native_bytes += retention_native_bytes(retention, objects[i]);
    }
    return retained;
}

struct retained holding_sum_retained(const struct retention *retention, uint32_t *objects,
                                     size_t count)
{
    qsort_r(objects, count, sizeof(*objects), lower_rank_first, retention->ranks);
    return retained_by(retention, objects, count);
}

/* Rearranges the objects by group, and keeps their order within each. */
static void split_by_shape(struct holding *holding, struct paths *paths,
                           shape_function *compute_shape, const void *context)
{
    size_t count = arrlenu(holding->objects);
    uint32_t *group_of = must_calloc(count, sizeof(*group_of)), *arranged = NULL;
    struct hot_table by_shape = {0};

    for (size_t i = 0; i < count; i++) {
        uint64_t *number =
            table_entry(&by_shape, compute_shape(paths, holding->objects[i], context));

        if (!*number) {
            arrput(holding->groups, (struct held_group){0});
            *number = arrlenu(holding->groups);
        }
        group_of[i] = (uint32_t)*number - 1;
        holding->groups[group_of[i]].count++;
        progress_show_seldom("grouping paths", i, count);
    }
    hot_table_clear(&by_shape);
    uint32_t *end = arraddnptr(arranged, count);
    array_for_each (group, holding->groups)
        group->members = end += group->count;
    while (count--)
        *--holding->groups[group_of[count]].members = holding->objects[count];
    arrfree(holding->objects);
    holding->objects = arranged;
    free(group_of);
}

static uint64_t compute_shortest_shape(struct paths *paths, uint32_t object, const void *)
{
    return paths_shape(paths, ROUTE_SHORTEST, object);
}

void holding_group(struct holding *holding, struct paths *paths, const struct retention *retention)
{
    holding_group_by(holding, paths, retention, compute_shortest_shape, nullptr);
}

void holding_group_by(struct holding *holding, struct paths *paths,
                      const struct retention *retention, shape_function *compute_shape,
                      const void *context)
{
    size_t count = 0;

    array_for_each (object, holding->objects) {
        if (graph_reaches(paths->graph, *object))
            holding->objects[count++] = *object;
    }
    holding->unreachable = (uint32_t)(arrlenu(holding->objects) - count);
    arrsetlen(holding->objects, count);
    if (!count)
        return;
    holding->retained = holding_sum_retained(retention, holding->objects, count);
    split_by_shape(holding, paths, compute_shape, context);
    array_for_each (group, holding->groups) {
        group->retained = retained_by(retention, group->members, group->count);
        group->weight = group->retained.bytes;
        qsort_r(group->members, group->count, sizeof(uint32_t), larger_first, retention->bytes);
    }
    holding_sort(holding);
}

void holding_sort(struct holding *holding)
{
    array_sort(holding->groups, heavier_first);
}

void holding_clear(struct holding *holding)
{
    arrfree(holding->objects);
    arrfree(holding->groups);
}
