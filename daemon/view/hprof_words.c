#include "view/hprof_view.h"

const char *const hprof_heap_names[HEAP_KIND_COUNT] = {"app", "zygote", "image"};
const char *const hprof_state_names[] = {
    [STATE_UNKNOWN] = "unknown",
    [STATE_ALIVE] = "alive",
    [STATE_LEAKING] = "leaking",
};

char *hprof_type_name(const struct dump *dump, uint32_t object)
{
    const char *name = dump_class_name(dump, object);

    return dump->objects[object].kind == OBJECT_CLASS ? must_format("java.lang.Class<%s>", name)
                                                      : must_strdup(name);
}

char *hprof_format_root(enum root_kind kind, const char *thread)
{
    if (!thread)
        return must_strdup(root_terms[kind].prose);
    return must_format("%s%s \"%s\"", root_terms[kind].prose,
                       kind == ROOT_THREAD_OBJECT ? "" : " in thread", thread);
}

char *hprof_format_reference(const struct analysis *analysis, struct reference reference)
{
    const char *target = dump_class_name(analysis->dump, reference.target);

    if (reference.holder != IS_ROOT) {
        struct step step = step_get(analysis->dump, reference.holder, reference.slot);

        return step.field ? step_format_name(step)
                          : must_format("the element of %s that is a %s", step.class, target);
    }
    const char *thread = root_terms[reference.slot].numbers
                             ? threads_get_name(&analysis->paths.threads, reference.thread)
                             : nullptr;
    char *root = hprof_format_root(reference.slot, thread);
    char *text = must_format("the root of %s (%s)", target, root);
    free(root);
    return text;
}
