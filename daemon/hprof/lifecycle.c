#include "hprof/lifecycle.h"

#include "hprof/classes.h"
#include "hprof/index.h"
#include "hprof/values.h"

#define ACTIVITY "android.app.Activity"
#define ACTIVITY_THREAD "android.app.ActivityThread"
#define ANDROIDX_FRAGMENT "androidx.fragment.app.Fragment"
#define ARRAY_MAP "android.util.ArrayMap"
#define CONTEXT_WRAPPER "android.content.ContextWrapper"
#define MESSAGE "android.os.Message"
#define MESSAGE_QUEUE "android.os.MessageQueue"
#define SERVICE "android.app.Service"
#define SUPPORT_FRAGMENT "android.support.v4.app.Fragment"
#define VIEW "android.view.View"
#define WINDOW "android.view.Window"

const struct lifecycle_terms lifecycle_terms[LIFECYCLE_COUNT] = {
    [LIFECYCLE_UNKNOWN] = {STATE_UNKNOWN, nullptr, nullptr},
    [LIFECYCLE_REMOTE_BINDER] = {STATE_UNKNOWN, "a Binder that another process keeps", nullptr},
    [LIFECYCLE_CLASS] = {STATE_ALIVE, nullptr, nullptr},
    [LIFECYCLE_RUNTIME_ROOT] = {STATE_ALIVE, "kept by the runtime", nullptr},
    [LIFECYCLE_RUNNING_THREAD] = {STATE_ALIVE, "a running thread", nullptr},
    [LIFECYCLE_PENDING_MESSAGE] = {STATE_ALIVE, "pending", nullptr},
    [LIFECYCLE_SINGLETON] = {STATE_ALIVE, "a singleton", nullptr},
    [LIFECYCLE_NOT_DESTROYED] = {STATE_ALIVE, "not destroyed", nullptr},
    [LIFECYCLE_ATTACHED] = {STATE_ALIVE, "attached", nullptr},
    [LIFECYCLE_RUNNING] = {STATE_ALIVE, "running", nullptr},
    [LIFECYCLE_DESTROYED_ACTIVITY] = {STATE_LEAKING, "destroyed", "destroyed_activity"},
    [LIFECYCLE_DETACHED_FRAGMENT] = {STATE_LEAKING, "detached", "detached_fragment"},
    [LIFECYCLE_STOPPED_SERVICE] = {STATE_LEAKING, "stopped", "stopped_service"},
    [LIFECYCLE_WATCHED_OBJECT] = {STATE_LEAKING, "watched by LeakCanary", "watched_object"},
    [LIFECYCLE_ACTIVITY_PART] = {STATE_LEAKING, "of a destroyed Activity", nullptr},
    [LIFECYCLE_DETACHED_VIEW] = {STATE_LEAKING, "of a removed window", nullptr},
    [LIFECYCLE_DISPOSED] = {STATE_LEAKING, "disposed of", nullptr},
    [LIFECYCLE_HELD_BY_LEAK] = {STATE_LEAKING, nullptr, nullptr},
};

/* Past any real nesting of Contexts or Views; it ends a cycle in a damaged dump. */
constexpr int MAX_NESTING = 256;

struct classifier {
    const struct dump *dump;
    uint8_t *lifecycles;
    char **doubt;
    bool knows_running_services;
};

static void mark_object(const struct classifier *classifier, uint32_t object,
                        enum lifecycle lifecycle)
{
    if (object != NO_OBJECT)
        classifier->lifecycles[object] = lifecycle;
}

static bool has_lifecycle(const struct classifier *classifier, uint32_t object,
                          enum lifecycle lifecycle)
{
    return object != NO_OBJECT && classifier->lifecycles[object] == lifecycle;
}

static enum lifecycle report_missing_field(struct classifier *classifier, const char *class,
                                           const char *field, const char *hint)
{
    if (!*classifier->doubt)
        *classifier->doubt =
            must_format("%s has no field %s, so its leaks cannot be found%s", class, field, hint);
    return LIFECYCLE_UNKNOWN;
}

static enum lifecycle classify_activity(struct classifier *classifier, uint32_t object,
                                        const char *class)
{
    uint64_t is_destroyed;

    if (!dump_field(classifier->dump, object, class, "mDestroyed", &is_destroyed))
        return report_missing_field(classifier, class, "mDestroyed", "");
    return is_destroyed ? LIFECYCLE_DESTROYED_ACTIVITY : LIFECYCLE_NOT_DESTROYED;
}

/* A new fragment has no manager either, but none of its callbacks has been called. */
static enum lifecycle classify_fragment(struct classifier *classifier, uint32_t object,
                                        const char *class)
{
    uint64_t manager, was_called = true;

    if (!dump_field(classifier->dump, object, class, "mFragmentManager", &manager))
        return report_missing_field(classifier, class, "mFragmentManager",
                                    "; if it is obfuscated, give --mapping");
    if (manager)
        return LIFECYCLE_ATTACHED;
    dump_field(classifier->dump, object, class, "mCalled", &was_called);
    return was_called ? LIFECYCLE_DETACHED_FRAGMENT : LIFECYCLE_UNKNOWN;
}

/* A Service runs while it is a value of ActivityThread.mServices. */
static enum lifecycle classify_activity_thread(struct classifier *classifier, uint32_t object,
                                               const char *class)
{
    const struct dump *dump = classifier->dump;
    uint32_t services = dump_reference(dump, object, class, "mServices");
    uint32_t array = dump_reference(dump, services, ARRAY_MAP, "mArray");
    uint64_t service_count;

    if (!dump_field(dump, services, ARRAY_MAP, "mSize", &service_count) ||
        service_count > dump_get_length(dump, array, TYPE_OBJECT) / 2)
        return LIFECYCLE_SINGLETON;
    classifier->knows_running_services = true;
    for (uint32_t i = 0; i < service_count; i++)
        mark_object(classifier, dump_find(dump, dump_get_element(dump, array, 2 * i + 1)),
                    LIFECYCLE_RUNNING);
    return LIFECYCLE_SINGLETON;
}

/* One that the system never attached has no `mThread`. */
static enum lifecycle classify_service(struct classifier *classifier, uint32_t object,
                                       const char *class)
{
    bool was_attached = dump_number(classifier->dump, object, class, "mThread");

    return classifier->knows_running_services && was_attached ? LIFECYCLE_STOPPED_SERVICE
                                                              : LIFECYCLE_UNKNOWN;
}

static enum lifecycle classify_singleton(struct classifier *, uint32_t, const char *)
{
    return LIFECYCLE_SINGLETON;
}

/* Not every Android flags a queued message, or keeps its queue as a list, so both are tried. */
static enum lifecycle classify_queue(struct classifier *classifier, uint32_t object,
                                     const char *class)
{
    const struct dump *dump = classifier->dump;
    uint32_t message = dump_reference(dump, object, class, "mMessages");

    while (has_lifecycle(classifier, message, LIFECYCLE_UNKNOWN)) {
        mark_object(classifier, message, LIFECYCLE_PENDING_MESSAGE);
        message = dump_reference(dump, message, MESSAGE, "next");
    }
    return dump_number(dump, object, class, "mQuitting") ? LIFECYCLE_UNKNOWN : LIFECYCLE_RUNNING;
}

/* A recycled message is flagged as in use too, but has no target. */
static enum lifecycle classify_message(struct classifier *classifier, uint32_t object,
                                       const char *class)
{
    constexpr uint64_t flag_in_use = 1;
    bool is_pending = dump_number(classifier->dump, object, class, "flags") & flag_in_use &&
                      dump_number(classifier->dump, object, class, "target");

    return is_pending ? LIFECYCLE_PENDING_MESSAGE : LIFECYCLE_UNKNOWN;
}

static enum lifecycle classify_looper(struct classifier *classifier, uint32_t object,
                                      const char *class)
{
    uint32_t queue = dump_reference(classifier->dump, object, class, "mQueue");

    return has_lifecycle(classifier, queue, LIFECYCLE_RUNNING) ? LIFECYCLE_RUNNING
                                                               : LIFECYCLE_UNKNOWN;
}

/* The lifecycle of an object that belongs to `context`, or to an Activity that `context` wraps. */
static enum lifecycle classify_by_context(const struct classifier *classifier, uint32_t context)
{
    const struct dump *dump = classifier->dump;

    for (int depth = 0; depth < MAX_NESTING && context != NO_OBJECT; depth++) {
        enum lifecycle lifecycle = classifier->lifecycles[context];

        if (lifecycle == LIFECYCLE_DESTROYED_ACTIVITY || lifecycle == LIFECYCLE_ACTIVITY_PART)
            return LIFECYCLE_ACTIVITY_PART;
        if (lifecycle != LIFECYCLE_UNKNOWN)
            break;
        uint32_t window = dump_reference(dump, context, "com.android.internal.policy.DecorContext",
                                         "mPhoneWindow");
        context = window == NO_OBJECT ? dump_reference(dump, context, CONTEXT_WRAPPER, "mBase")
                                      : dump_reference(dump, window, WINDOW, "mContext");
    }
    return LIFECYCLE_UNKNOWN;
}

static enum lifecycle classify_context_wrapper(struct classifier *classifier, uint32_t object,
                                               const char *)
{
    return classify_by_context(classifier, object);
}

static enum lifecycle classify_context_impl(struct classifier *classifier, uint32_t object,
                                            const char *class)
{
    uint32_t outer = dump_reference(classifier->dump, object, class, "mOuterContext");

    if (outer != NO_OBJECT && lifecycle_terms[classifier->lifecycles[outer]].state == STATE_ALIVE)
        return LIFECYCLE_NOT_DESTROYED;
    return classify_by_context(classifier, outer);
}

static enum lifecycle classify_window(struct classifier *classifier, uint32_t object,
                                      const char *class)
{
    return dump_number(classifier->dump, object, class, "mDestroyed") ? LIFECYCLE_ACTIVITY_PART
                                                                      : LIFECYCLE_UNKNOWN;
}

static enum lifecycle classify_view_root(struct classifier *classifier, uint32_t object,
                                         const char *class)
{
    const struct dump *dump = classifier->dump;
    uint64_t view;

    if (dump_field(dump, object, class, "mView", &view) && !view)
        return LIFECYCLE_DETACHED_VIEW;
    return classify_by_context(classifier, dump_reference(dump, object, class, "mContext"));
}

/* A View that is merely detached may be in a cache, so nothing is known of it. */
static enum lifecycle classify_view(struct classifier *classifier, uint32_t object,
                                    const char *class)
{
    const struct dump *dump = classifier->dump;

    if (classify_by_context(classifier, dump_reference(dump, object, class, "mContext")))
        return LIFECYCLE_ACTIVITY_PART;
    return dump_number(dump, object, class, "mAttachInfo") ? LIFECYCLE_ATTACHED : LIFECYCLE_UNKNOWN;
}

/* DESTROYED is the first of Lifecycle.State. A live Fragment keeps its view's destroyed registry.
 */
static enum lifecycle classify_registry(struct classifier *classifier, uint32_t object,
                                        const char *class)
{
    const struct dump *dump = classifier->dump;
    constexpr uint64_t initialized_ordinal = 1;
    uint32_t state = dump_reference(dump, object, class, "mState");

    if (state == NO_OBJECT)
        state = dump_reference(dump, object, class, "state");
    return dump_number(dump, state, "java.lang.Enum", "ordinal") > initialized_ordinal
               ? LIFECYCLE_NOT_DESTROYED
               : LIFECYCLE_UNKNOWN;
}

/* Later versions of Compose have an int `state` in place of the boolean `disposed`. */
static enum lifecycle classify_composition(struct classifier *classifier, uint32_t object,
                                           const char *class)
{
    constexpr uint64_t disposed_state = 3;
    bool is_disposed = dump_number(classifier->dump, object, class, "disposed") ||
                       dump_number(classifier->dump, object, class, "state") == disposed_state;

    return is_disposed ? LIFECYCLE_DISPOSED : LIFECYCLE_UNKNOWN;
}

/* LeakCanary sets `retainedUptimeMillis` from -1 once the object has outlived a collection. */
static enum lifecycle classify_watcher(struct classifier *classifier, uint32_t object,
                                       const char *class)
{
    const struct dump *dump = classifier->dump;
    uint32_t watched = dump_reference(dump, object, "java.lang.ref.Reference", "referent");

    if (watched != NO_OBJECT && !lifecycle_terms[classifier->lifecycles[watched]].leak_key &&
        dump_number(dump, object, class, "retainedUptimeMillis") != UINT64_MAX)
        mark_object(classifier, watched, LIFECYCLE_WATCHED_OBJECT);
    return LIFECYCLE_UNKNOWN;
}

/* An object keeps the first lifecycle that it gets, and a rule may use what earlier ones found. */
static const struct lifecycle_rule {
    const char *class;
    enum lifecycle (*classify)(struct classifier *, uint32_t object, const char *class);
} rules[] = {
    {ACTIVITY, classify_activity},
    {"android.app.Fragment", classify_fragment},
    {ANDROIDX_FRAGMENT, classify_fragment},
    {SUPPORT_FRAGMENT, classify_fragment},
    {ACTIVITY_THREAD, classify_activity_thread},
    {SERVICE, classify_service},
    {"android.app.Application", classify_singleton},
    {"android.view.inputmethod.InputMethodManager", classify_singleton},
    {MESSAGE_QUEUE, classify_queue},
    {MESSAGE, classify_message},
    {"android.os.Looper", classify_looper},
    {"android.app.ContextImpl", classify_context_impl},
    {CONTEXT_WRAPPER, classify_context_wrapper},
    {WINDOW, classify_window},
    {"android.view.ViewRootImpl", classify_view_root},
    {VIEW, classify_view},
    {"androidx.lifecycle.LifecycleRegistry", classify_registry},
    {"androidx.compose.runtime.CompositionImpl", classify_composition},
    {"leakcanary.KeyedWeakReference", classify_watcher},
    {"com.squareup.leakcanary.KeyedWeakReference", classify_watcher},
};

static void apply_rule(struct classifier *classifier, const struct lifecycle_rule *rule)
{
    uint32_t *objects = dump_instances(classifier->dump, rule->class);

    array_for_each (object, objects) {
        if (has_lifecycle(classifier, *object, LIFECYCLE_UNKNOWN))
            mark_object(classifier, *object, rule->classify(classifier, *object, rule->class));
    }
    arrfree(objects);
}

static enum lifecycle classify_root(const struct dump *dump, const struct dump_root *root)
{
    if (root->kind == ROOT_THREAD_OBJECT)
        return LIFECYCLE_RUNNING_THREAD;
    if (root->kind == ROOT_JNI_GLOBAL &&
        dump_class_is(dump, dump_class_of(dump, root->object), "android.os.Binder"))
        return LIFECYCLE_REMOTE_BINDER;
    return root_is_internal(root->kind) ? LIFECYCLE_RUNTIME_ROOT : LIFECYCLE_UNKNOWN;
}

/* R8 names classes a, b and so on, and does not spare a library's. */
static bool is_obfuscated(const struct dump *dump)
{
    array_for_each (class, dump->classes) {
        const char *name = dump->names[class->name], *dot = strrchr(name, '.');

        if (class->loader_id && strlen(dot ? dot + 1 : name) == 1)
            return true;
    }
    return false;
}

void lifecycle_classify(struct graph *graph, const struct dump *dump, char **doubt)
{
    struct classifier classifier = {dump, column_new(dump->count, sizeof(uint8_t)), doubt, false};

    graph->lifecycles = classifier.lifecycles;
    array_for_each (class, dump->classes) {
        if (class->object < dump->count)
            mark_object(&classifier, class->object, LIFECYCLE_CLASS);
    }
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        apply_rule(&classifier, &rules[i]);
    array_for_each (root, dump->roots) {
        enum lifecycle lifecycle = root->object == NO_OBJECT ? 0 : classify_root(dump, root);

        if (lifecycle && (has_lifecycle(&classifier, root->object, LIFECYCLE_UNKNOWN) ||
                          lifecycle == LIFECYCLE_RUNNING_THREAD))
            mark_object(&classifier, root->object, lifecycle);
    }
    if (!*doubt && dump->is_android && !dump_class_named(dump, ANDROIDX_FRAGMENT) &&
        !dump_class_named(dump, SUPPORT_FRAGMENT) && is_obfuscated(dump))
        *doubt = must_strdup(
            "some classes are obfuscated, so Fragments may go unseen without --mapping");
}
