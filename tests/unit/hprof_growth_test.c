#include "hprof_support.h"

struct heap_plan {
    uint32_t list_length;   /* of linked nodes in a.Holder.list */
    uint32_t array_length;  /* of nodes in the array a.Holder.all */
    uint32_t buffer_length; /* of the long[] in a.Holder.buffer */
    uint64_t first_id;      /* the collector moves objects between dumps */
};

static struct heap_summary *summarise_plan(struct heap_plan plan)
{
    struct hprof_writer writer = write_basic_classes(3, 4);
    uint64_t id = plan.first_id + 16, list = 0, elements[64] = {0};

    for (uint32_t i = 0; i < plan.list_length; i++, id += 8) {
        write_node(&writer, id, list, 0);
        list = id;
    }
    for (uint32_t i = 0; i < plan.array_length; i++, id += 8)
        write_node(&writer, elements[i] = id, 0, 0);
    write_array(&writer, plan.first_id, ARRAY, elements, COUNT_OF(elements));
    write_primitives(&writer, plan.first_id + 8, TYPE_LONG, NULL, plan.buffer_length);
    write_holder(
        &writer, OTHER, "a.Holder",
        FIELDS(REF("list", list), REF("all", plan.first_id), REF("buffer", plan.first_id + 8)));
    struct analysis *analysis = analyse_written(&writer, ASK(NULL));
    struct heap_summary *summary = heap_summary_new(analysis);
    analysis_free(analysis);
    return summary;
}

static struct heap_plan generate_plan(uint64_t *seed)
{
    struct heap_plan plan = {0};

    plan.list_length = (uint32_t)random_below(seed, 200);
    plan.array_length = (uint32_t)random_below(seed, 64);
    plan.buffer_length = (uint32_t)random_below(seed, 100);
    plan.first_id = FIRST + 8 * random_below(seed, 1000);
    return plan;
}

static int compare_larger_first(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)b, *(const int64_t *)a);
}

Test(hprof_growth, each_holder_that_grew_is_listed_with_exactly_its_growth)
{
    for (uint64_t seed = 1; seed <= 300; seed++) {
        uint64_t state = seed;
        struct heap_plan earlier = generate_plan(&state), later = generate_plan(&state);
        struct heap_summary *before = summarise_plan(earlier), *after = summarise_plan(later);
        struct heap_growth growth = heap_growth_compute(before, after);
        int64_t expected[] = {24 * ((int64_t)later.list_length - earlier.list_length),
                              24 * ((int64_t)later.array_length - earlier.array_length),
                              8 * ((int64_t)later.buffer_length - earlier.buffer_length)};
        int64_t remainder = expected[0] + expected[1] + expected[2];
        size_t row_count = 0;

        qsort(expected, COUNT_OF(expected), sizeof(*expected), compare_larger_first);
        while (row_count < COUNT_OF(expected) && expected[row_count] > 0)
            row_count++;
        cr_assert_eq(arrlenu(growth.holders), row_count, "seed %lu", seed);
        for (size_t i = 0; i < row_count; i++)
            cr_assert_eq(growth.holders[i].bytes_after - growth.holders[i].bytes_before,
                         (uint64_t)expected[i], "seed %lu", seed);
        array_for_each (row, growth.classes)
            remainder -= heap_growth_subtract(row->after.bytes, row->before.bytes);
        cr_assert_eq(remainder, 0, "seed %lu", seed);
        heap_growth_clear(&growth);
        heap_summary_free(before);
        heap_summary_free(after);
    }
}

/* Each root is a node, and the first holds a buffer. */
static struct heap_summary *summarise_roots(uint64_t root_count, uint32_t buffer_length)
{
    struct hprof_writer writer = write_basic_classes(3, 4);

    write_primitives(&writer, FIRST, TYPE_LONG, NULL, buffer_length);
    for (uint64_t i = 1; i <= root_count; i++) {
        write_node(&writer, FIRST + 8 * i, i == 1 ? FIRST : 0, 0);
        write_root(&writer, JNI_GLOBAL, FIRST + 8 * i, 4, 0);
    }
    struct analysis *analysis = analyse_written(&writer, ASK(NULL));
    struct heap_summary *summary = heap_summary_new(analysis);
    analysis_free(analysis);
    return summary;
}

Test(hprof_growth, one_more_holder_does_not_hide_what_grew_below_another)
{
    struct heap_summary *before = summarise_roots(5, 1), *after = summarise_roots(6, 1001);
    struct heap_growth growth = heap_growth_compute(before, after);

    cr_assert_eq(arrlenu(growth.holders), 2);
    cr_expect_eq(growth.holders[0].bytes_after - growth.holders[0].bytes_before, 8000);
    cr_expect_eq(growth.holders[0].count_after, 1);
    cr_expect_eq(growth.holders[1].bytes_after - growth.holders[1].bytes_before, 24);
    heap_growth_clear(&growth);
    heap_summary_free(before);
    heap_summary_free(after);
}

static void write_two_arrays(struct hprof_writer *writer, uint64_t id, const uint64_t *elements,
                             uint32_t count)
{
    write_array(writer, id, ARRAY, elements, count);
    write_array(writer, id + 8, ARRAY, elements, count);
}

/* Two arrays hold each buffer, so a.Holder dominates them all. The largest is in `constant`. */
static struct analysis *analyse_shared_buffers(uint32_t growing_count)
{
    struct hprof_writer writer = write_basic_classes(3, 4);
    uint64_t elements[64] = {0}, largest = FIRST + 32;

    write_primitives(&writer, largest, TYPE_LONG, NULL, 1000);
    for (uint32_t i = 0; i < growing_count; i++) {
        elements[i] = largest + 8ULL * (i + 1);
        write_primitives(&writer, elements[i], TYPE_LONG, NULL, 100);
    }
    write_two_arrays(&writer, FIRST, &largest, 1);
    write_two_arrays(&writer, FIRST + 16, elements, COUNT_OF(elements));
    write_holder(&writer, OTHER, "a.Holder",
                 FIELDS(REF("constant", FIRST), REF("constantCopy", FIRST + 8),
                        REF("growing", FIRST + 16), REF("growingCopy", FIRST + 24)));
    return analyse_written(&writer, ASK(NULL));
}

Test(hprof_growth, objects_with_several_holders_are_shown_with_the_path_that_grew)
{
    struct analysis *earlier = analyse_shared_buffers(1), *later = analyse_shared_buffers(5);
    struct heap_summary *before = heap_summary_new(earlier), *after = heap_summary_new(later);
    struct heap_growth growth = heap_growth_compute(before, after);

    cr_assert_eq(arrlenu(growth.holders), 1);
    struct path path = paths_get(&later->paths, ROUTE_SHORTEST, growth.holders->example, SIZE_MAX);
    cr_expect_str_eq(path.blame.culprit.field, "growing");
    arrfree(path.steps);
    heap_growth_clear(&growth);
    heap_summary_free(before);
    heap_summary_free(after);
    analysis_free(earlier);
    analysis_free(later);
}
