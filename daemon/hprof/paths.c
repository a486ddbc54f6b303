#include "hprof/paths.h"

#include <sys/param.h>

#include "base/text.h"

constexpr uint32_t NO_DEPTH = UINT32_MAX;

/* All that is known of a path without walking it, which may take a million steps. A depth counts
 * the steps from the root. */
struct trail {
    uint64_t shape;
    uint32_t head; /* where the first steps end */
    uint32_t length;
    uint32_t root_kind : 4, root_thread : 28;
    uint32_t alive_depth;   /* of the last holder that is alive, or NO_DEPTH */
    uint32_t leaking_depth; /* of the first leaking holder after that, or NO_DEPTH */
    uint32_t first_leak;
    /* The reference out of that live holder; with no such holder, the root. */
    uint32_t culprit;
    uint16_t culprit_slot;
    uint8_t cause;
    uint32_t local; /* the last later holder that is also a thread's local, or NO_OBJECT */
};

struct step step_get(const struct dump *dump, uint32_t holder, unsigned slot)
{
    const struct dump_class *class = dump_class_of(dump, holder);
    bool is_class = dump->objects[holder].kind == OBJECT_CLASS;
    struct step step = {.class = dump->names[class->name]};

    if (slot == SLOT_CLASS || slot == SLOT_DEFINED) {
        step.field = slot == SLOT_CLASS ? "<class>" : "<classes>";
    } else if (slot != SLOT_ELEMENT) {
        uint32_t first = is_class ? class->statics.first : class->layout.first;

        step.field = dump->names[dump->fields[first + slot].name];
        /* Runtimes list a class's own innards among its static fields. */
        step.is_static = is_class && *step.field != '<' && !text_starts_with(step.field, "$class");
    }
    return step;
}

char *step_format_name(struct step step)
{
    return step.field ? must_format("%s.%s", step.class, step.field) : must_strdup(step.class);
}

uint64_t shape_append(uint64_t shape, const char *text)
{
    for (; text && *text; text++)
        shape = (shape ^ (uint8_t)*text) * 0x100000001b3ULL;
    return hot_hash(shape + 1);
}

struct paths paths_prepare(struct dump *dump, const struct graph *graph)
{
    return (struct paths){dump, graph, .threads = threads_find(dump)};
}

void paths_clear(struct paths *paths)
{
    threads_clear(&paths->threads);
    hot_table_clear(&paths->trail_of);
    arrfree(paths->trails);
}

static const char *get_root_thread_name(const struct paths *paths, struct trail trail)
{
    if (!root_terms[trail.root_kind].numbers)
        return nullptr;
    return threads_get_name(&paths->threads, trail.root_thread);
}

/* The last reference on the path to `object`. */
static struct reference get_route_reference(const struct paths *paths, enum route route,
                                            uint32_t object)
{
    const struct routes *routes = &paths->graph->routes[route];
    struct reference reference = {routes->parents[object], object, routes->ways[object], 0};

    if (reference.holder != IS_ROOT)
        return reference;
    const struct dump_root *root = nullptr;
    if (route == ROUTE_LEAK)
        root = threads_find_root(&paths->threads, object, reference.slot, true);
    root = root ?: threads_find_root(&paths->threads, object, reference.slot, false);
    reference.thread = root ? root->thread : 0;
    return reference;
}

/* The threads of a pool are alike. */
static struct trail begin_trail(const struct paths *paths, struct reference root)
{
    struct trail trail = {
        .root_kind = root.slot,
        .root_thread = root.thread,
        .alive_depth = NO_DEPTH,
        .leaking_depth = NO_DEPTH,
        .first_leak = NO_OBJECT,
        .culprit = IS_ROOT,
        .local = NO_OBJECT,
    };
    const char *thread = get_root_thread_name(paths, trail) ?: "";
    char *pattern = must_strdup(thread);

    text_without_numbers(thread, pattern);
    trail.shape = shape_append(root.slot, pattern);
    free(pattern);
    if (root.slot == ROOT_JNI_GLOBAL)
        trail.cause = HOLD_JNI_GLOBAL;
    else if (root_terms[root.slot].numbers)
        trail.cause = HOLD_THREAD;
    return trail;
}

/* Whatever holds a live object is no cause of what that one holds, so each starts the blame anew.
 * The links between a class and its loader, and the runtime's own roots, are nobody's to clear. */
static void blame_live_holder(struct trail *trail, enum lifecycle lifecycle,
                              struct reference reference, struct step step)
{
    trail->alive_depth = trail->length;
    trail->leaking_depth = NO_DEPTH;
    trail->local = NO_OBJECT;
    if ((lifecycle == LIFECYCLE_CLASS && !step.is_static) ||
        (lifecycle == LIFECYCLE_RUNTIME_ROOT && !trail->length))
        return;
    trail->culprit = reference.holder;
    trail->culprit_slot = reference.slot;
    if (step.is_static)
        trail->cause = HOLD_STATIC_FIELD;
    else if (lifecycle == LIFECYCLE_PENDING_MESSAGE)
        trail->cause = HOLD_HANDLER_MESSAGE;
    else if (lifecycle == LIFECYCLE_RUNNING_THREAD)
        trail->cause = HOLD_THREAD;
    else
        trail->cause = HOLD_INSTANCE_FIELD;
}

static void pass_holder(const struct paths *paths, struct trail *trail, struct reference reference,
                        struct step step)
{
    enum lifecycle lifecycle = paths->graph->lifecycles[reference.holder];
    const struct lifecycle_terms *terms = &lifecycle_terms[lifecycle];

    if (terms->state == STATE_ALIVE)
        blame_live_holder(trail, lifecycle, reference, step);
    else if (terms->state == STATE_LEAKING)
        trail->leaking_depth = MIN(trail->leaking_depth, trail->length);
    else if (threads_find_root(&paths->threads, reference.holder, ROOT_JAVA_FRAME, true))
        trail->local = reference.holder;
    if (terms->leak_key && trail->first_leak == NO_OBJECT)
        trail->first_leak = reference.holder;
    trail->length++;
}

/* From the trail to the reference's holder, if it has one. */
static struct trail extend(const struct paths *paths, struct trail trail,
                           struct reference reference)
{
    const struct dump *dump = paths->dump;
    bool is_root = reference.holder == IS_ROOT;
    struct step step = {0};

    if (is_root) {
        trail = begin_trail(paths, reference);
    } else {
        step = step_get(dump, reference.holder, reference.slot);
        pass_holder(paths, &trail, reference, step);
    }
    if (is_root || !dump_are_alike(dump, reference.holder, reference.target)) {
        trail.shape = shape_append(trail.shape + dump->objects[reference.target].kind, step.field);
        trail.shape = shape_append(trail.shape, dump_class_name(dump, reference.target));
    }
    if (trail.length <= FIRST_STEPS)
        trail.head = reference.target;
    if (paths->graph->lifecycles[reference.target] == LIFECYCLE_PENDING_MESSAGE)
        trail.cause = HOLD_HANDLER_MESSAGE;
    return trail;
}

/* For IS_ROOT the trail is empty. */
static struct trail trail_to(struct paths *paths, enum route route, uint32_t object)
{
    uint64_t prefix = (uint64_t)route << 32, known = 0;
    uint32_t *unknown = NULL;

    for (; object != IS_ROOT && !(known = table_get(&paths->trail_of, prefix | object));
         object = paths->graph->routes[route].parents[object])
        arrput(unknown, object);
    struct trail trail = known ? paths->trails[known - 1] : (struct trail){0};
    while (arrlenu(unknown)) {
        object = arrpop(unknown);
        trail = extend(paths, trail, get_route_reference(paths, route, object));
        arrput(paths->trails, trail);
        *table_entry(&paths->trail_of, prefix | object) = arrlenu(paths->trails);
    }
    arrfree(unknown);
    return trail;
}

static bool has_second(const struct paths *paths, enum hold cause, uint32_t object)
{
    return cause == HOLD_JNI_GLOBAL && graph_reaches_by(paths->graph, ROUTE_WITHOUT_JNI, object);
}

uint64_t paths_shape(struct paths *paths, enum route route, uint32_t object)
{
    struct trail trail = trail_to(paths, route, object);
    uint64_t second = has_second(paths, trail.cause, object)
                          ? trail_to(paths, ROUTE_WITHOUT_JNI, object).shape
                          : 0;

    return hot_hash(trail.shape + trail.cause) + second;
}

static const char *get_local_thread_name(const struct paths *paths, uint32_t object,
                                         enum root_kind kind)
{
    const struct dump_root *root = threads_find_root(&paths->threads, object, kind, true);

    return root ? threads_get_name(&paths->threads, root->thread) : nullptr;
}

static struct blame get_blame(const struct paths *paths, struct trail trail)
{
    struct blame blame = {.cause = trail.cause};

    if (blame.cause == HOLD_STATIC_FIELD || blame.cause == HOLD_INSTANCE_FIELD)
        blame.culprit = step_get(paths->dump, trail.culprit, trail.culprit_slot);
    else if (blame.cause == HOLD_THREAD && trail.culprit == IS_ROOT)
        blame.thread = get_root_thread_name(paths, trail);
    else if (blame.cause == HOLD_THREAD)
        blame.thread = get_local_thread_name(paths, trail.culprit, ROOT_THREAD_OBJECT);
    return blame;
}

/* What holds a live object is alive too, and what a leaking one holds is leaking. */
static enum lifecycle_state infer_state(struct trail trail, uint32_t depth,
                                        enum lifecycle lifecycle)
{
    enum lifecycle_state state = lifecycle_terms[lifecycle].state;

    if (state != STATE_UNKNOWN)
        return state;
    if (trail.alive_depth != NO_DEPTH && depth < trail.alive_depth)
        return STATE_ALIVE;
    return depth > trail.leaking_depth ? STATE_LEAKING : STATE_UNKNOWN;
}

static struct step describe_step(const struct paths *paths, struct trail trail,
                                 struct reference reference, uint32_t depth)
{
    struct step step = step_get(paths->dump, reference.holder, reference.slot);

    step.target = reference.target;
    step.lifecycle = paths->graph->lifecycles[reference.holder];
    step.state = infer_state(trail, depth, step.lifecycle);
    step.is_suspect = (trail.alive_depth == NO_DEPTH || depth >= trail.alive_depth) &&
                      depth < trail.leaking_depth;
    return step;
}

/* The path by `route` to `object`, and on through the `chain_length` references of `chain`. */
static struct path build_path(struct paths *paths, enum route route, struct trail trail,
                              uint32_t object, const struct reference *chain, size_t chain_length,
                              size_t most_steps)
{
    uint32_t last = chain_length ? chain[chain_length - 1].target : object;
    uint32_t depth = trail.length, chain_depth = trail.length - (uint32_t)chain_length;
    struct path path = {
        .root = trail.root_kind,
        .thread = get_root_thread_name(paths, trail),
        .root_is_suspect = trail.alive_depth == NO_DEPTH,
        .blame = get_blame(paths, trail),
        .length = trail.length,
        .state = infer_state(trail, trail.length, paths->graph->lifecycles[last]),
        .first_leak = trail.first_leak,
    };
    size_t most = MAX(most_steps, FIRST_STEPS + 1);

    /* A line that says "1 more" might as well be that step. */
    if (path.length > most && path.length - most > 1)
        path.omitted = path.length - (uint32_t)most;
    arrsetlen(path.steps, path.omitted ? most + 1 : path.length);
    for (size_t i = arrlenu(path.steps); i--;) {
        if (path.omitted && i == FIRST_STEPS) {
            path.steps[i] = (struct step){0};
            depth = FIRST_STEPS;
            object = chain_depth > FIRST_STEPS ? trail.head : object;
        } else if (--depth >= chain_depth && chain) {
            path.steps[i] = describe_step(paths, trail, chain[depth - chain_depth], depth);
        } else {
            struct reference reference = get_route_reference(paths, route, object);

            path.steps[i] = describe_step(paths, trail, reference, depth);
            object = reference.holder;
        }
    }
    return path;
}

struct path paths_get(struct paths *paths, enum route route, uint32_t object, size_t most_steps)
{
    struct trail trail = trail_to(paths, route, object);
    struct path path = build_path(paths, route, trail, object, nullptr, 0, most_steps);

    path.has_second = has_second(paths, trail.cause, object);
    return path;
}

static struct trail trail_through(struct paths *paths, struct reference reference)
{
    return extend(paths, trail_to(paths, ROUTE_LEAK, reference.holder), reference);
}

struct path paths_get_through(struct paths *paths, const struct reference *chain, size_t most_steps)
{
    struct trail trail = trail_through(paths, chain[0]);
    bool is_root = chain[0].holder == IS_ROOT;

    for (size_t i = 1; i < arrlenu(chain); i++)
        trail = extend(paths, trail, chain[i]);
    struct path path =
        build_path(paths, ROUTE_LEAK, trail, is_root ? chain[0].target : chain[0].holder,
                   chain + is_root, arrlenu(chain) - is_root, most_steps);
    path.blame = paths_blame_reference(paths, chain[0]);
    return path;
}

/* Where the reference is not the first after a live object, something else holds its holder too,
 * and the field at the start of the path is not to blame. */
struct blame paths_blame_reference(struct paths *paths, struct reference reference)
{
    struct trail trail = trail_through(paths, reference);
    struct blame blame = get_blame(paths, trail);
    bool is_field = blame.cause == HOLD_STATIC_FIELD || blame.cause == HOLD_INSTANCE_FIELD;

    if (reference.holder == IS_ROOT || reference.holder == trail.culprit ||
        (!is_field && blame.cause != HOLD_OTHER))
        return blame;
    if (trail.local != NO_OBJECT)
        return (struct blame){
            .cause = HOLD_THREAD,
            .thread = get_local_thread_name(paths, trail.local, ROOT_JAVA_FRAME),
        };
    return (struct blame){HOLD_INSTANCE_FIELD,
                          step_get(paths->dump, reference.holder, reference.slot), nullptr};
}

uint64_t paths_hash_reference(struct paths *paths, struct reference reference)
{
    return trail_through(paths, reference).shape;
}
