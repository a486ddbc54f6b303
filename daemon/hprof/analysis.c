#include "hprof/analysis.h"

#include <fnmatch.h>

#include "base/progress.h"
#include "base/text.h"
#include "hprof/classes.h"
#include "hprof/hidden_references.h"
#include "hprof/index.h"

static bool is_asked_for(const char *name, const char *wanted)
{
    size_t lead = strlen(name) - strlen(wanted);

    if (strpbrk(wanted, "*?"))
        return !fnmatch(wanted, name, 0);
    return text_ends_with(name, wanted) && (!lead || strchr(".$", name[lead - 1]));
}

/* All that reads fields comes first, so that the index can make room for the dominators. */
static struct native_size *inspect(struct analysis *analysis)
{
    struct dump *dump = analysis->dump;
    struct native_size *natives = natives_find(dump);

    analysis->paths = paths_prepare(dump, &analysis->graph);
    lifecycle_classify(&analysis->graph, dump, &analysis->doubt);
    dump_bitmaps_find(&analysis->bitmaps, dump, &analysis->graph, natives);
    analysis->reloaded = reloaded_find(dump, &analysis->graph);
    dump_drop_index(dump);
    return natives;
}

/* All that follows references comes next, since finding the dominators drops them. */
static void find_subjects(struct analysis *analysis)
{
    struct dump *dump = analysis->dump;
    struct graph *graph = &analysis->graph;
    struct leak_set *set = &analysis->leak_set;
    const struct thread_table *threads = &analysis->paths.threads;

    if (analysis->asked_class) {
        analysis->asked.objects = dump_instances_matching(dump, is_asked_for, analysis->asked_class,
                                                          &analysis->knows_asked_class);
        leaks_suppress(set, &analysis->asked, dump, graph, threads, analysis->suppressions);
    } else {
        leaks_find(set, &analysis->leaks, dump, graph, threads, analysis->suppressions);
    }
    hidden_references_note(dump, graph, analysis->asked.objects);
    if (dump->lacks_objects && set->unreachable_count && !analysis->doubt)
        analysis->doubt =
            must_format("objects that were removed from the dump may hold %s more "
                        "leak%s",
                        format_count(set->unreachable_count).text, plural(set->unreachable_count));
}

static void measure(struct analysis *analysis, const struct native_size *natives)
{
    struct dump *dump = analysis->dump;
    struct graph *graph = &analysis->graph;

    graph_find_routes(graph, dump, ROUTE_WITHOUT_JNI);
    graph_drop_slots(graph);
    dump_keep_jni_roots(dump);
    dump_trim_tables(dump);
    analysis->retention = retention_find(graph, dump, natives, &analysis->largest.objects);
    analysis->census = census_take(dump, graph, &analysis->retention, natives);
}

static void group(struct analysis *analysis)
{
    struct paths *paths = &analysis->paths;
    const struct retention *retention = &analysis->retention;

    holding_group(&analysis->asked, paths, retention);
    holding_group_by(&analysis->leaks, paths, retention, leaks_compute_shape, &analysis->leak_set);
    leaks_count_suppressed(&analysis->leak_set, retention);
    holding_group(&analysis->largest, paths, retention);
    analysis->contents =
        census_contents(analysis->dump, &analysis->graph, retention, &analysis->largest);
    dump_bitmaps_group(&analysis->bitmaps, paths, retention);
    array_for_each (reloaded, analysis->reloaded)
        holding_group(&reloaded->loaders, paths, retention);
}

static bool analyse(struct analysis *analysis, struct r8_mapping *mapping)
{
    if (mapping)
        dump_restore_names(analysis->dump, mapping);
    graph_link(&analysis->graph, analysis->dump);
    if (dump_has_failed(analysis->dump))
        return false;
    graph_find_routes(&analysis->graph, analysis->dump, ROUTE_SHORTEST);
    struct native_size *natives = inspect(analysis);
    if (!dump_has_failed(analysis->dump))
        find_subjects(analysis);
    if (!dump_has_failed(analysis->dump)) {
        measure(analysis, natives);
        group(analysis);
    }
    arrfree(natives);
    return !dump_has_failed(analysis->dump);
}

struct analysis *analysis_new(struct dump_file *file, struct analysis_options options)
{
    struct analysis *analysis = NEW(struct analysis);

    analysis->asked_class = options.class;
    analysis->suppressions = options.suppressions;
    if (options.suppressions) {
        array_for_each (entry, options.suppressions->entries)
            entry->leak_count = entry->bytes = 0;
    }
    analysis->dump = dump_read(file);
    bool is_done = analysis->dump && analyse(analysis, options.mapping);
    progress_hide();
    if (is_done)
        return analysis;
    analysis_free(analysis);
    return NULL;
}

void analysis_free(struct analysis *analysis)
{
    if (!analysis)
        return;
    reloaded_free(analysis->reloaded);
    dump_bitmaps_clear(&analysis->bitmaps);
    free(analysis->doubt);
    holding_clear(&analysis->asked);
    holding_clear(&analysis->leaks);
    leaks_clear(&analysis->leak_set);
    holding_clear(&analysis->largest);
    arrfree(analysis->contents);
    census_clear(&analysis->census);
    retention_clear(&analysis->retention);
    paths_clear(&analysis->paths);
    graph_clear(&analysis->graph);
    dump_free(analysis->dump);
    free(analysis);
}
