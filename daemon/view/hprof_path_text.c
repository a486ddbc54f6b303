#include "view/hprof_path_text.h"

#include "view/hprof_view.h"
#include "view/print.h"

#define PATH_INDENT "         "

/* The columns before a step: its holder's state, and whether it is a suspect. */
static struct label format_margin(bool has_states, const char *state, bool is_suspect, bool frees)
{
    struct label margin = {0};
    char mark = is_suspect ? '?' : ' ';

    if (has_states)
        snprintf(margin.text, sizeof(margin.text), "%-7s %c ", state, frees ? '>' : mark);
    return margin;
}

static void print_object_line(FILE *out, struct label margin, const char *text, size_t repeat_count,
                              const char *description)
{
    char *repeats =
        repeat_count > 1 ? must_format("  x %s", format_count(repeat_count).text) : must_strdup("");

    if (description && *margin.text)
        print_line(out, PATH_INDENT "%s%s%s (%s)", margin.text, text, repeats, description);
    else
        print_line(out, PATH_INDENT "%s%s%s", margin.text, text, repeats);
    free(repeats);
}

static bool is_same_step(struct step a, struct step b, bool has_states)
{
    if (has_states && (a.lifecycle != b.lifecycle || a.state != b.state ||
                       a.is_suspect != b.is_suspect || a.frees != b.frees))
        return false;
    return a.class == b.class && a.field == b.field && a.is_static == b.is_static;
}

static void print_steps(FILE *out, const struct path *path, bool has_states)
{
    for (size_t first = 0, end = 1; first < arrlenu(path->steps); first = end++) {
        struct step step = path->steps[first];

        if (!step.class) {
            print_line(out, PATH_INDENT "%s... %s more steps (--steps)",
                       format_margin(has_states, "", false, false).text,
                       format_count(path->omitted).text);
            continue;
        }
        while (end < arrlenu(path->steps) && is_same_step(step, path->steps[end], has_states))
            end++;
        char *name = step_format_name(step);
        char *text = must_format("%s%s", step.is_static ? "static " : "", name);
        print_object_line(
            out,
            format_margin(has_states, hprof_state_names[step.state], step.is_suspect, step.frees),
            text, end - first, lifecycle_terms[step.lifecycle].description);
        free(text);
        free(name);
    }
}

static void print_cause(FILE *out, struct blame blame, const char *held)
{
    static const char *const holders[] = {
        [HOLD_OTHER] = "the runtime",
        [HOLD_HANDLER_MESSAGE] = "a pending Handler message, until it is handled or removed",
        [HOLD_THREAD] = "a running thread, until it ends or lets go",
        [HOLD_JNI_GLOBAL] = "a JNI global reference, until native code deletes it",
    };
    struct step culprit = blame.culprit;

    if (culprit.class && !culprit.field)
        print_line(out, NOTE_INDENT "%s through an element of a %s", held, culprit.class);
    else if (culprit.class)
        print_line(out, NOTE_INDENT "%s through the %sfield %s.%s", held,
                   culprit.is_static ? "static " : "", culprit.class, culprit.field);
    else if (blame.thread)
        print_line(out, NOTE_INDENT "%s by %s: \"%s\"", held, holders[blame.cause], blame.thread);
    else
        print_line(out, NOTE_INDENT "%s by %s", held, holders[blame.cause]);
}

/* Takes the path's steps over. */
static void print_chain(const struct path_printer *printer, struct path *path, uint32_t object,
                        bool has_states)
{
    char *root = hprof_format_root(path->root, path->thread);
    char *name = hprof_type_name(printer->analysis->dump, object);

    print_line(printer->out, PATH_INDENT "%s[root: %s]",
               format_margin(has_states, "", path->root_is_suspect, path->root_frees).text, root);
    print_steps(printer->out, path, has_states);
    print_object_line(printer->out,
                      format_margin(has_states, hprof_state_names[path->state], false, false), name,
                      1, lifecycle_get(&printer->analysis->graph, object)->description);
    arrfree(path->steps);
    free(name);
    free(root);
}

static void print_route(const struct path_printer *printer, enum route route, uint32_t object,
                        enum path_detail detail)
{
    struct path path = paths_get(&printer->analysis->paths, route, object, printer->max_steps);

    if (detail != PATH_PLAIN)
        print_cause(printer->out, path.blame, route == ROUTE_SHORTEST ? "Held" : "Also held");
    print_chain(printer, &path, object, detail == PATH_WITH_STATES);
    if (path.has_second && detail != PATH_PLAIN)
        print_route(printer, ROUTE_WITHOUT_JNI, object, detail);
}

void hprof_print_path(const struct path_printer *printer, uint32_t object, enum path_detail detail)
{
    print_route(printer, ROUTE_SHORTEST, object, detail);
}

static void print_remedy(const struct path_printer *printer, const struct cut *cut)
{
    size_t count = arrlenu(cut->chains);

    if (!count)
        print_line(printer->out, NOTE_INDENT "Which references would free it is not known: too "
                                             "many hold it, or there are too many leaks");
    else if (count > 1)
        print_line(printer->out, NOTE_INDENT "To free it, clear all %zu of these:", count);
    array_for_each (chain, cut->chains) {
        char *name = hprof_format_reference(printer->analysis, **chain);

        if (count > 1)
            print_line(printer->out, PATH_INDENT "%s", name);
        else
            print_line(printer->out, NOTE_INDENT "To free it, clear %s%s", name,
                       arrlenu(cut->alternatives) > 1 ? ", or any other reference marked >" : "");
        free(name);
    }
}

/* What another leak retains goes with that one, whose entry has the path. */
static bool print_outer_leak(const struct path_printer *printer, uint32_t outer, uint32_t object)
{
    const struct analysis *analysis = printer->analysis;

    if (outer == NO_OBJECT || !leaks_get(&analysis->leak_set, outer) ||
        !retention_includes(&analysis->retention, outer, object))
        return false;
    print_line(printer->out, NOTE_INDENT "Held only by a leaked %s, and freed with it",
               dump_class_name(analysis->dump, outer));
    return true;
}

void hprof_print_leak(const struct path_printer *printer, const struct leak *leak)
{
    struct paths *paths = &printer->analysis->paths;
    struct path path = leak_get_path(leak, paths, printer->max_steps);

    if (print_outer_leak(printer, path.first_leak, leak->object)) {
        arrfree(path.steps);
        return;
    }
    print_cause(printer->out, path.blame, "Held");
    print_chain(printer, &path, leak->object, true);
    for (size_t i = 1; i < arrlenu(leak->cut.chains); i++) {
        path = paths_get_through(paths, leak->cut.chains[i], printer->max_steps);
        print_cause(printer->out, path.blame, "Also held");
        print_chain(printer, &path, leak->object, true);
    }
    print_remedy(printer, &leak->cut);
}
