#include <inttypes.h>
#include <sys/param.h>

#include "base/progress.h"
#include "view/hprof_view.h"
#include "view/json.h"

/* The paths of a list share these steps, or those to the nodes of one long chain would not end. */
#define STEPS_PER_LIST 4000000
#define FEWEST_STEPS 32
#define MOST_BITMAPS 100

struct page {
    FILE *out;
    struct analysis *analysis;
    size_t max_steps;
    bool has_item;
};

/* Lists may have millions of items, so they are printed as they are made, one a line. */
static void begin_list(struct page *page, const char *name)
{
    fprintf(page->out, ",\n\"%s\": [", name);
    page->has_item = false;
}

static void add_item(struct page *page, json_t *item)
{
    char *line = json_line(item);

    fputs(page->has_item ? ",\n" : "\n", page->out);
    fputs(line, page->out);
    free(line);
    page->has_item = true;
}

static void end_list(struct page *page)
{
    fputc(']', page->out);
}

static json_t *json_id(const struct dump *dump, uint32_t object)
{
    uint64_t at = dump->objects[object].offset + 1ULL;

    return json_sprintf("0x%" PRIx64, take_number(dump->file, &at, dump->id_size));
}

/* `peers` is the length of the list that the path is in. */
static size_t get_max_steps(const struct page *page, size_t peers)
{
    return page->max_steps ?: MAX(FEWEST_STEPS, STEPS_PER_LIST / MAX(peers, 1));
}

static void add_path(json_t *json, const struct path *path)
{
    static const char *const causes[] = {
        [HOLD_STATIC_FIELD] = "static_field",       [HOLD_INSTANCE_FIELD] = "instance_field",
        [HOLD_HANDLER_MESSAGE] = "handler_message", [HOLD_THREAD] = "thread",
        [HOLD_JNI_GLOBAL] = "jni_global",
    };
    json_t *steps = json_array();

    array_for_each (step, path->steps) {
        json_array_append_new(steps, step->class ? json_text_owned(step_format_name(*step))
                                                 : json_sprintf("[%u more]", path->omitted));
    }
    json_object_update_new(json, json_pack("{ss so ss? so so}", "root", root_terms[path->root].key,
                                           "thread", json_text(path->thread), "cause",
                                           causes[path->blame.cause], "path_length",
                                           json_count(path->length), "path", steps));
}

static void add_states(json_t *json, const struct path *path)
{
    json_t *states = json_array(), *suspects = json_array();

    array_for_each (step, path->steps) {
        json_array_append_new(states, step->class ? json_string(hprof_state_names[step->state])
                                                  : json_null());
        if (step->is_suspect)
            json_array_append_new(suspects, json_text_owned(step_format_name(*step)));
    }
    json_array_append_new(states, json_string(hprof_state_names[path->state]));
    json_object_set_new(json, "states", states);
    json_object_set_new(json, "suspects", suspects);
}

/* Takes the path's steps over. */
static json_t *with_route(json_t *json, const struct page *page, struct path path, uint32_t object,
                          size_t peers)
{
    add_path(json, &path);
    if (path.has_second) {
        struct path second = paths_get(&page->analysis->paths, ROUTE_WITHOUT_JNI, object,
                                       get_max_steps(page, peers));

        json_object_set_new(json, "second", with_route(json_object(), page, second, object, peers));
    }
    arrfree(path.steps);
    return json;
}

static struct path get_shortest_path(const struct page *page, uint32_t object, size_t peers)
{
    return paths_get(&page->analysis->paths, ROUTE_SHORTEST, object, get_max_steps(page, peers));
}

static json_t *with_path(json_t *json, const struct page *page, uint32_t object, size_t peers)
{
    return with_route(json, page, get_shortest_path(page, object, peers), object, peers);
}

static json_t *json_cut_reference(const struct dump *dump, struct reference reference,
                                  const struct path *path)
{
    json_t *name = json_null(), *holder_id = json_null();

    if (reference.holder != IS_ROOT) {
        name = json_text_owned(step_format_name(step_get(dump, reference.holder, reference.slot)));
        holder_id = json_id(dump, reference.holder);
    }
    json_t *json = json_pack("{so so so}", "reference", name, "holder_id", holder_id, "target_id",
                             json_id(dump, reference.target));
    add_path(json, path);
    return json;
}

static json_t *json_cut_references(const struct page *page, const struct cut *cut,
                                   const struct path *path, size_t peers)
{
    struct analysis *analysis = page->analysis;
    size_t count = arrlenu(cut->chains);

    if (!count)
        return json_null();
    json_t *references =
        json_pack("[o]", json_cut_reference(analysis->dump, cut->chains[0][0], path));
    for (size_t i = 1; i < count; i++) {
        struct path other =
            paths_get_through(&analysis->paths, cut->chains[i], get_max_steps(page, peers * count));

        json_array_append_new(references,
                              json_cut_reference(analysis->dump, cut->chains[i][0], &other));
        arrfree(other.steps);
    }
    return references;
}

static void add_cut(json_t *json, const struct page *page, const struct cut *cut,
                    const struct path *path, size_t peers)
{
    json_t *alternatives = json_array();

    array_for_each (step, path->steps) {
        if (step->frees)
            json_array_append_new(alternatives, json_text_owned(step_format_name(*step)));
    }
    json_object_set_new(json, "clear_all", json_cut_references(page, cut, path, peers));
    json_object_set_new(json, "clear_any", alternatives);
    json_object_set_new(json, "within_leak",
                        path->first_leak == NO_OBJECT
                            ? json_null()
                            : json_id(page->analysis->dump, path->first_leak));
}

/* For a leak, or an instance of the class that was asked for. */
static json_t *with_subject_path(json_t *json, const struct page *page, uint32_t object,
                                 size_t peers)
{
    struct analysis *analysis = page->analysis;
    const struct leak *leak = leaks_get(&analysis->leak_set, object);
    struct path path = leak ? leak_get_path(leak, &analysis->paths, get_max_steps(page, peers))
                            : get_shortest_path(page, object, peers);

    add_states(json, &path);
    if (leak)
        add_cut(json, page, &leak->cut, &path, peers);
    return with_route(json, page, path, object, peers);
}

static json_t *json_retainer(const struct page *page, uint32_t object, struct retained retained)
{
    const struct analysis *analysis = page->analysis;

    return json_pack("{so so so so}", "class",
                     json_text_owned(hprof_type_name(analysis->dump, object)), "id",
                     json_id(analysis->dump, object), "retained_bytes", json_count(retained.bytes),
                     "retained_native_bytes",
                     json_count_if(analysis->census.has_natives, retained.native_bytes));
}

static json_t *json_group(const struct page *page, const struct holding *holding,
                          const struct held_group *group)
{
    size_t peers = arrlenu(holding->groups);
    json_t *json = json_retainer(page, *group->members, group->retained);

    json_object_set_new(json, "count", json_count(group->count));
    if (holding == analysis_get_subjects(page->analysis))
        return with_subject_path(json, page, *group->members, peers);
    return with_path(json, page, *group->members, peers);
}

static json_t *json_contents(const struct contents *contents)
{
    json_t *rows = json_array();

    for (const struct class_row *row = contents->rows; row->name; row++)
        json_array_append_new(rows, json_pack("{so so so}", "class", json_text(row->name),
                                              "objects", json_count(row->reachable.objects),
                                              "bytes", json_count(row->reachable.bytes)));
    return rows;
}

/* `contents` may be NULL. */
static void print_groups(struct page *page, const char *name, const struct holding *holding,
                         const struct contents *contents)
{
    begin_list(page, name);
    array_for_each (group, holding->groups) {
        json_t *json = json_group(page, holding, group);

        if (contents)
            json_object_set_new(json, "contents", json_contents(contents++));
        add_item(page, json);
    }
    end_list(page);
}

static json_t *json_instance(const struct page *page, uint32_t object, size_t group)
{
    const struct analysis *analysis = page->analysis;
    const struct retention *retention = &analysis->retention;
    struct retained retained = {retention->bytes[object],
                                retention_native_bytes(retention, object)};
    json_t *json = json_retainer(page, object, retained);
    const char *leak =
        analysis->asked_class ? NULL : lifecycle_get(&analysis->graph, object)->leak_key;

    json_object_update_new(json,
                           json_pack("{so so ss ss? so}", "bytes",
                                     json_count(graph_size(&analysis->graph, object)),
                                     "retained_objects", json_count(retention->counts[object]),
                                     "heap", hprof_heap_names[analysis->dump->objects[object].heap],
                                     "leak", leak, "group", json_count(group)));
    return json;
}

static void print_instances(struct page *page, const struct holding *holding)
{
    size_t count = arrlenu(holding->objects), done = 0;

    begin_list(page, "retained");
    array_for_each (group, holding->groups) {
        for (uint32_t i = 0; i < group->count; i++) {
            json_t *json =
                json_instance(page, group->members[i], (size_t)(group - holding->groups));

            add_item(page, with_subject_path(json, page, group->members[i], count));
            progress_show("writing paths", done++, count);
        }
    }
    progress_hide();
    end_list(page);
}

static json_t *json_bitmap(const struct page *page, const struct dump_bitmap *bitmap)
{
    static const char *const storages[PIXELS_COUNT] = {"java", "native", "recycled", NULL};
    const struct analysis *analysis = page->analysis;

    return json_pack("{so ss? so so so sb}", "id", json_id(analysis->dump, bitmap->object),
                     "storage", storages[bitmap->pixels], "bytes",
                     json_count_if(bitmap->pixels != PIXELS_UNKNOWN, bitmap->bytes), "width",
                     json_count_if(bitmap->width, bitmap->width), "height",
                     json_count_if(bitmap->height, bitmap->height), "reachable",
                     graph_reaches(&analysis->graph, bitmap->object));
}

static void print_bitmap_lists(struct page *page, const struct dump_bitmaps *bitmaps)
{
    begin_list(page, "largest");
    for (size_t i = 0; i < MIN(arrlenu(bitmaps->all), MOST_BITMAPS); i++) {
        uint32_t object = bitmaps->all[i].object;
        json_t *json = json_bitmap(page, &bitmaps->all[i]);

        add_item(page, graph_reaches(&page->analysis->graph, object)
                           ? with_path(json, page, object, MOST_BITMAPS)
                           : json);
    }
    end_list(page);
    begin_list(page, "duplicates");
    array_for_each (copies, bitmaps->copies) {
        json_t *json = json_bitmap(page, &copies->bitmap);

        json_object_set_new(json, "count", json_count(copies->count));
        add_item(page, json);
    }
    end_list(page);
    begin_list(page, "holders");
    array_for_each (group, bitmaps->holders.groups) {
        json_t *json = json_group(page, &bitmaps->holders, group);

        json_object_set_new(json, "pixel_bytes", json_count(group->weight));
        add_item(page, json);
    }
    end_list(page);
}

static void print_bitmaps(struct page *page)
{
    const struct dump_bitmaps *bitmaps = &page->analysis->bitmaps;
    const uint32_t *counts = bitmaps->counts;

    fputs(",\n\"bitmaps\": {", page->out);
    json_print_members(
        page->out,
        json_pack("{so so so so so so so so so}", "count", json_count(arrlenu(bitmaps->all)),
                  "java_bytes", json_count(bitmaps->bytes[PIXELS_JAVA]), "native_bytes",
                  json_count_if(counts[PIXELS_NATIVE] || !counts[PIXELS_UNKNOWN],
                                bitmaps->bytes[PIXELS_NATIVE]),
                  "unknown_count", json_count(counts[PIXELS_UNKNOWN]), "recycled_count",
                  json_count(counts[PIXELS_RECYCLED]), "unreachable_count",
                  json_count(bitmaps->holders.unreachable), "compared_count",
                  json_count(bitmaps->compared_count), "blank_count",
                  json_count(bitmaps->blank_count), "duplicate_bytes",
                  json_count_if(bitmaps->compared_count || !bitmaps->all, bitmaps->wasted_bytes)));
    print_bitmap_lists(page, bitmaps);
    fputc('}', page->out);
}

static void print_classes(struct page *page)
{
    const struct analysis *analysis = page->analysis;

    begin_list(page, "histogram");
    array_for_each (row, analysis->census.rows) {
        add_item(page, json_pack("{so so so so so}", "class", json_text(row->name), "objects",
                                 json_count(row->all.objects), "bytes", json_count(row->all.bytes),
                                 "reachable_objects", json_count(row->reachable.objects),
                                 "reachable_bytes", json_count(row->reachable.bytes)));
    }
    end_list(page);
    begin_list(page, "jni_globals");
    array_for_each (row, analysis->census.pins) {
        add_item(page, json_pack("{so so so so}", "class", json_text(row->name), "references",
                                 json_count(row->jni_references), "pinned_objects",
                                 json_count(row->pinned.objects), "retained_bytes",
                                 json_count(row->pinned.bytes)));
    }
    end_list(page);
    begin_list(page, "reloaded");
    array_for_each (reloaded, analysis->reloaded) {
        const struct holding *loaders = &reloaded->loaders;
        json_t *json =
            json_pack("{so so so so}", "dex", json_text(reloaded->is_dex ? reloaded->name : NULL),
                      "class", json_text(reloaded->is_dex ? NULL : reloaded->name), "loaders",
                      json_count(arrlenu(loaders->objects)), "retained_bytes",
                      json_count(loaders->retained.bytes));

        add_item(page,
                 with_path(json, page, reloaded_example(reloaded), arrlenu(analysis->reloaded)));
    }
    end_list(page);
}

static json_t *json_totals(const struct analysis *analysis)
{
    const struct dump *dump = analysis->dump;
    const struct census *census = &analysis->census;
    bool has_heaps = dump->is_android && (dump->has_heap_names || !strcmp(dump->version, "1.0.3"));
    json_t *roots = json_object(), *heaps = has_heaps ? json_object() : json_null();

    for (int kind = 0; kind < ROOT_KIND_COUNT; kind++)
        json_object_set_new(roots, root_terms[kind].key, json_count(dump->root_counts[kind]));
    for (int heap = 0; has_heaps && heap < HEAP_KIND_COUNT; heap++)
        json_object_set_new(heaps, hprof_heap_names[heap],
                            json_pack("{so so}", "objects", json_count(census->heaps[heap].objects),
                                      "bytes", json_count(census->heaps[heap].bytes)));
    return json_pack("{sb so so ss si so so so so so so so so so so}", "complete", !dump->problem,
                     "problem", json_text(dump->problem), "doubt", json_text(analysis->doubt),
                     "format", dump->version, "id_bytes", dump->id_size, "classes",
                     json_count(census->classes), "objects", json_count(census->all.objects),
                     "bytes", json_count(census->all.bytes), "reachable_objects",
                     json_count(census->reachable.objects), "reachable_bytes",
                     json_count(census->reachable.bytes), "native_bytes",
                     json_count_if(census->has_natives, census->native_bytes), "jni_pinned_bytes",
                     json_count(census->pinned_bytes), "dangling_references",
                     json_count(analysis->graph.dangling), "roots", roots, "heaps", heaps);
}

static json_t *json_suppressed(const struct analysis *analysis)
{
    const struct leak_set *set = &analysis->leak_set;

    if (!analysis->suppressions)
        return json_null();
    json_t *patterns = json_array();
    array_for_each (entry, analysis->suppressions->entries)
        json_array_append_new(patterns,
                              json_pack("{so so so}", "pattern", json_text(entry->pattern), "count",
                                        json_count(entry->leak_count), "retained_bytes",
                                        json_count(entry->bytes)));
    return json_pack("{so so so}", "count", json_count(arrlenu(set->suppressed)), "retained_bytes",
                     json_count(set->suppressed_retained.bytes), "patterns", patterns);
}

/* What the dump does not show, and what the analysis has left out. */
static void print_omissions(struct page *page)
{
    const struct analysis *analysis = page->analysis;

    fputc(',', page->out);
    json_print_members(
        page->out,
        json_pack("{so so}", "suppressed", json_suppressed(analysis), "transient_count",
                  json_count_if(!analysis->asked_class, analysis->leak_set.transient_count)));
    begin_list(page, "notes");
    array_for_each (note, analysis->dump->notes)
        add_item(page,
                 json_pack("{ss so}", "kind", note->kind, "message", json_text(note->message)));
    end_list(page);
}

static json_t *json_change(uint64_t before, uint64_t after)
{
    return json_pack("{so so sI}", "before", json_count(before), "after", json_count(after),
                     "change", (json_int_t)heap_growth_subtract(after, before));
}

static void print_growth(struct page *page, const struct heap_growth *growth)
{
    static const char *const keys[TOTAL_COUNT] = {"reachable_objects", "reachable_bytes",
                                                  "native_bytes",      "jni_globals",
                                                  "bitmaps",           "retained"};

    fputs(growth ? ",\n\"growth\": {" : ",\n\"growth\": null", page->out);
    if (!growth)
        return;
    json_t *totals = json_pack("{so so}", "base", json_text(growth->before->name), "base_problem",
                               json_text(growth->before->problem));
    for (int total = 0; total < TOTAL_COUNT; total++)
        json_object_set_new(
            totals, keys[total],
            json_change(growth->before->totals[total], growth->after->totals[total]));
    json_print_members(page->out, totals);
    begin_list(page, "classes");
    array_for_each (row, growth->classes)
        add_item(page, json_pack("{so so so}", "class", json_text(row->name), "objects",
                                 json_change(row->before.objects, row->after.objects), "bytes",
                                 json_change(row->before.bytes, row->after.bytes)));
    end_list(page);
    begin_list(page, "holders");
    array_for_each (row, growth->holders) {
        const struct dump *dump = page->analysis->dump;
        json_t *json = json_pack("{so so so so}", "class",
                                 json_text_owned(hprof_type_name(dump, row->example)), "id",
                                 json_id(dump, row->example), "objects",
                                 json_change(row->count_before, row->count_after), "bytes",
                                 json_change(row->bytes_before, row->bytes_after));

        add_item(page, with_path(json, page, row->example, arrlenu(growth->holders)));
    }
    end_list(page);
    fputc('}', page->out);
}

void hprof_json(FILE *out, struct analysis *analysis, const struct hprof_options *options)
{
    struct page page = {out, analysis, options->max_steps, false};
    const struct holding *subject = analysis_get_subjects(analysis);

    fputc('{', out);
    json_print_members(out, json_totals(analysis));
    print_omissions(&page);
    print_growth(&page, options->growth);
    print_bitmaps(&page);
    print_classes(&page);
    print_groups(&page, "largest", &analysis->largest, analysis->contents);
    print_groups(&page, "groups", subject, NULL);
    print_instances(&page, subject);
    fputs("}\n", out);
}
