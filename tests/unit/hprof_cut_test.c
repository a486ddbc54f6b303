/* The references that are named as freeing a leak, against brute force on random graphs. */
#include "hprof_support.h"

constexpr int MAX_OBJECTS = 14;
constexpr int NO_TARGET = -1;

enum {
    ACTIVITY = 0x800,
    LINK = 0x900,
};

enum role {
    ROLE_PLAIN,
    ROLE_LIVE_ACTIVITY,
    ROLE_DESTROYED_ACTIVITY,
};

/* Each object has the fields `a` and `b`, and may be a JNI root. Index `count` stands for a class,
 * whose two fields are static. */
enum slot {
    SLOT_A,
    SLOT_B,
    SLOT_ROOT,
    SLOT_COUNT,
};

struct toy_heap {
    int count;
    enum role roles[MAX_OBJECTS + 1];
    int targets[MAX_OBJECTS + 1][SLOT_COUNT]; /* in SLOT_ROOT, the object itself or NO_TARGET */
};

static struct toy_heap generate_heap(uint64_t seed)
{
    struct toy_heap heap = {.count = 3 + (int)random_below(&seed, MAX_OBJECTS - 2)};

    for (int i = 0; i <= heap.count; i++) {
        uint64_t role = i < heap.count ? random_below(&seed, 8) : ROLE_PLAIN;

        heap.roles[i] = role <= ROLE_DESTROYED_ACTIVITY ? role : ROLE_PLAIN;
        for (int slot = SLOT_A; slot <= SLOT_B; slot++)
            heap.targets[i][slot] =
                random_below(&seed, 6) ? (int)random_below(&seed, heap.count) : NO_TARGET;
        heap.targets[i][SLOT_ROOT] = i < heap.count && !random_below(&seed, 8) ? i : NO_TARGET;
    }
    heap.roles[0] = ROLE_DESTROYED_ACTIVITY;
    return heap;
}

static uint64_t get_id(int index)
{
    return index == NO_TARGET ? 0 : FIRST + 8ULL * index;
}

/* The objects come first, so their numbers in the dump are their indexes. */
static struct analysis *analyse_heap(const struct toy_heap *heap, struct suppression_list *list)
{
    struct hprof_writer writer = hprof_writer_new(3, 4);
    const int *statics = heap->targets[heap->count];

    for (int i = 0; i < heap->count; i++) {
        write_instance(&writer, get_id(i), heap->roles[i] ? ACTIVITY : LINK,
                       FIELDS(REF("", get_id(heap->targets[i][SLOT_A])),
                              REF("", get_id(heap->targets[i][SLOT_B])),
                              {"", TYPE_BOOLEAN, heap->roles[i] == ROLE_DESTROYED_ACTIVITY}));
        if (heap->targets[i][SLOT_ROOT] != NO_TARGET)
            write_root(&writer, JNI_GLOBAL, get_id(i), 4, 0);
    }
    write_holder(&writer, OTHER, "Holder",
                 FIELDS(REF("a", get_id(statics[SLOT_A])), REF("b", get_id(statics[SLOT_B]))));
    write_class(&writer, (struct written_class){OBJECT, .name = "java.lang.Object", .size = 8});
    for (uint64_t class = ACTIVITY; class <= LINK; class += LINK - ACTIVITY)
        write_class(&writer,
                    (struct written_class){
                        class, OBJECT, 0, class == LINK ? "Link" : "android.app.Activity", 24,
                        FIELDS(REF("a", 0), REF("b", 0), {"mDestroyed", TYPE_BOOLEAN, 0}), NULL});
    return analyse_written(&writer, (struct analysis_options){.suppressions = list});
}

/* Sets of objects are bit masks. It starts from `reached` and the roots. */
static unsigned find_reachable(const struct toy_heap *heap, unsigned reached, bool passes_leaks)
{
    reached |= 1U << heap->count;
    for (unsigned before = 0; before != reached;) {
        before = reached;
        for (int i = 0; i <= heap->count; i++) {
            bool is_open =
                reached >> i & 1 && (passes_leaks || heap->roles[i] != ROLE_DESTROYED_ACTIVITY);

            for (int slot = 0; slot < SLOT_COUNT; slot++) {
                if (heap->targets[i][slot] != NO_TARGET && (is_open || slot == SLOT_ROOT))
                    reached |= 1U << heap->targets[i][slot];
            }
        }
    }
    return reached;
}

struct oracle {
    unsigned live;      /* the live Activities, which the framework keeps whatever is cleared */
    unsigned clearable; /* the holders that are not themselves leaking */
};

static struct oracle make_oracle(const struct toy_heap *heap)
{
    struct oracle oracle = {0, find_reachable(heap, 0, false)};

    for (int i = 0; i < heap->count; i++) {
        if (heap->roles[i] == ROLE_DESTROYED_ACTIVITY)
            oracle.clearable &= ~(1U << i);
        if (heap->roles[i] == ROLE_LIVE_ACTIVITY)
            oracle.live |= oracle.clearable & 1U << i;
    }
    return oracle;
}

static bool is_held(const struct toy_heap *heap, struct oracle oracle, int leak)
{
    return find_reachable(heap, oracle.live, true) >> leak & 1;
}

/* Whether clearing `budget` references, from the one numbered `first` on, can free `leak`. */
static bool can_free(struct toy_heap *heap, struct oracle oracle, int leak, int first,
                     size_t budget)
{
    bool is_freed = !is_held(heap, oracle, leak);

    for (int i = first; budget && !is_freed && i < SLOT_COUNT * (heap->count + 1); i++) {
        int *target = &heap->targets[i / SLOT_COUNT][i % SLOT_COUNT], saved = *target;

        if (saved == NO_TARGET ||
            (i % SLOT_COUNT != SLOT_ROOT && !(oracle.clearable >> i / SLOT_COUNT & 1)))
            continue;
        *target = NO_TARGET;
        is_freed = can_free(heap, oracle, leak, i + 1, budget - 1);
        *target = saved;
    }
    return is_freed;
}

static int *locate_reference(struct toy_heap *heap, const struct dump *dump,
                             struct reference reference)
{
    if (reference.holder == IS_ROOT)
        return &heap->targets[reference.target][SLOT_ROOT];
    return &heap->targets[reference.holder]
                         [*step_get(dump, reference.holder, reference.slot).field - 'a'];
}

static void check_cut(const struct toy_heap *original, struct analysis *analysis,
                      const struct leak *leak, uint64_t seed)
{
    struct toy_heap heap = *original;
    struct oracle oracle = make_oracle(&heap);
    size_t size = arrlenu(leak->cut.chains);

    cr_assert_gt(size, 0, "seed %lu", seed);
    cr_assert(size > 4 || !can_free(&heap, oracle, (int)leak->object, 0, size - 1), "seed %lu",
              seed);
    array_for_each (chain, leak->cut.chains) {
        if (!*chain)
            abort();
        for (size_t i = 1; i < arrlenu(*chain); i++)
            cr_assert_eq((*chain)[i].holder, (*chain)[i - 1].target, "seed %lu", seed);
        cr_assert(chain == leak->cut.chains || arrlast(*chain).target == leak->object);
        cr_assert((*chain)->holder == IS_ROOT || oracle.clearable >> (*chain)->holder & 1);
        *locate_reference(&heap, analysis->dump, **chain) = NO_TARGET;
    }
    cr_assert_not(is_held(&heap, oracle, (int)leak->object), "seed %lu", seed);
    struct analysis *fixed = analyse_heap(&heap, NULL);
    cr_assert_not(graph_reaches(&fixed->graph, leak->object), "seed %lu", seed);
    analysis_free(fixed);
}

/* A reference of the path is marked exactly if it is a suspect whose removal frees the leak. */
static void check_marks(const struct toy_heap *original, struct analysis *analysis,
                        const struct leak *leak, uint64_t seed)
{
    const struct routes *routes = &analysis->graph.routes[ROUTE_LEAK];
    struct path path = leak_get_path(leak, &analysis->paths, SIZE_MAX);
    struct oracle oracle = make_oracle(original);

    struct reference first = leak->cut.chains[0][0];
    bool is_first_on_path = first.holder == IS_ROOT && routes->parents[first.target] == IS_ROOT;

    array_for_each (step, path.steps) {
        is_first_on_path |=
            step->target == first.target && routes->parents[first.target] == first.holder;
        struct reference reference = {routes->parents[step->target], step->target,
                                      routes->ways[step->target], 0};
        struct toy_heap heap = *original;

        *locate_reference(&heap, analysis->dump, reference) = NO_TARGET;
        cr_assert_eq(step->frees, step->is_suspect && !is_held(&heap, oracle, (int)leak->object),
                     "seed %lu", seed);
    }
    cr_assert(is_first_on_path, "seed %lu", seed);
    arrfree(path.steps);
}

Test(hprof_cut, clearing_the_named_references_frees_each_leak_and_no_fewer_would)
{
    size_t counts_by_size[3] = {0};

    for (uint64_t seed = 1; seed <= 1500; seed++) {
        struct toy_heap heap = generate_heap(seed);
        struct analysis *analysis = analyse_heap(&heap, NULL);

        cr_assert_eq(leaks_get(&analysis->leak_set, 0) != NULL, find_reachable(&heap, 0, true) & 1);
        array_for_each (leak, analysis->leak_set.leaks) {
            check_cut(&heap, analysis, leak, seed);
            check_marks(&heap, analysis, leak, seed);
            counts_by_size[arrlenu(leak->cut.chains) > 2 ? 2 : arrlenu(leak->cut.chains) - 1]++;
        }
        analysis_free(analysis);
    }
    for (size_t i = 0; i < COUNT_OF(counts_by_size); i++)
        cr_expect_gt(counts_by_size[i], 100);
}

Test(hprof_cut, a_leak_is_suppressed_only_if_nothing_else_holds_it)
{
    struct suppression_list list = {0};
    unsigned suppressed_count = 0;

    arrput(list.entries, (struct suppression){.pattern = must_strdup(".a$")});
    for (uint64_t seed = 1; seed <= 1000; seed++) {
        struct toy_heap heap = generate_heap(seed), without = heap;
        struct analysis *analysis = analyse_heap(&heap, &list);
        struct oracle oracle = make_oracle(&heap);
        uint64_t expected_count = 0;

        for (int i = 0; i <= heap.count; i++)
            without.targets[i][SLOT_A] = NO_TARGET;
        for (int i = 0; i < heap.count; i++) {
            if (heap.roles[i] != ROLE_DESTROYED_ACTIVITY)
                continue;
            cr_assert_eq(leaks_get(&analysis->leak_set, i) != NULL, is_held(&without, oracle, i),
                         "seed %lu", seed);
            expected_count += is_held(&heap, oracle, i) && !is_held(&without, oracle, i);
        }
        cr_assert_eq(list.entries->leak_count, expected_count, "seed %lu", seed);
        suppressed_count += expected_count;
        analysis_free(analysis);
    }
    cr_expect_gt(suppressed_count, 100);
    suppressions_clear(&list);
}
