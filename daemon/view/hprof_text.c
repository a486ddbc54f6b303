#include <sys/param.h>

#include "view/hprof_path_text.h"
#include "view/hprof_view.h"
#include "view/print.h"

#define DEFAULT_STEPS 32
#define WORTH_NAMING 20
#define ROW_INDENT "                 "

struct page {
    FILE *out;
    struct analysis *analysis;
    size_t max_rows, max_steps;
};

struct phrase {
    char text[96];
};

static struct phrase describe_retained(struct retained retained)
{
    struct phrase phrase;

    snprintf(phrase.text, sizeof(phrase.text), "%s retained%s%s%s",
             format_size(retained.bytes).text, retained.native_bytes ? " (" : "",
             retained.native_bytes ? format_size(retained.native_bytes).text : "",
             retained.native_bytes ? " native)" : "");
    return phrase;
}

static size_t rows_shown(const struct page *page, size_t count)
{
    return MIN(count, page->max_rows);
}

static void print_rest(const struct page *page, size_t count)
{
    if (count > page->max_rows)
        print_line(page->out, "    ... and %s more (--top)",
                   format_count(count - page->max_rows).text);
}

static void print_path(const struct page *page, uint32_t object, enum path_detail detail)
{
    hprof_print_path(&(struct path_printer){page->out, page->analysis, page->max_steps}, object,
                     detail);
}

static void print_contents(const struct page *page, const struct held_group *group,
                           const struct contents *contents)
{
    if (page->analysis->retention.counts[*group->members] == 1)
        return;
    for (const struct class_row *row = contents->rows; row->name; row++) {
        if (row->reachable.bytes >= group->retained.bytes / WORTH_NAMING)
            print_line(page->out, NOTE_INDENT "%s of it in %s x %s",
                       format_size(row->reachable.bytes).text,
                       format_count(row->reachable.objects).text, row->name);
    }
}

static void print_groups(const struct page *page, const struct holding *holding)
{
    const struct analysis *analysis = page->analysis;

    for (size_t i = 0; i < rows_shown(page, arrlenu(holding->groups)); i++) {
        const struct held_group *group = &holding->groups[i];
        char *name = hprof_type_name(analysis->dump, *group->members);
        const struct leak *leak =
            holding == &analysis->leaks ? leaks_get(&analysis->leak_set, *group->members) : NULL;

        print_line(page->out, "  %3zu. %s x %s%s%s: %s", i + 1, format_count(group->count).text,
                   name, leak ? ", " : "",
                   leak ? lifecycle_get(&analysis->graph, leak->object)->description : "",
                   describe_retained(group->retained).text);
        if (holding == &analysis->largest)
            print_contents(page, group, &analysis->contents[i]);
        if (leak)
            hprof_print_leak(&(struct path_printer){page->out, page->analysis, page->max_steps},
                             leak);
        else
            print_path(page, *group->members,
                       holding == &analysis->asked ? PATH_WITH_STATES : PATH_PLAIN);
        free(name);
    }
    print_rest(page, arrlenu(holding->groups));
}

static void print_bitmap_totals(FILE *out, const struct dump_bitmaps *bitmaps)
{
    static const char *const places[PIXELS_COUNT] = {"in the Java heap", "in native memory",
                                                     "recycled", "of unknown size"};

    print_line(out, "  Bitmaps        %s", format_count(arrlenu(bitmaps->all)).text);
    for (int pixels = 0; pixels < PIXELS_COUNT; pixels++) {
        uint64_t bytes = bitmaps->bytes[pixels];

        if (bitmaps->counts[pixels])
            print_line(out, ROW_INDENT "%s %s%s%s", format_count(bitmaps->counts[pixels]).text,
                       places[pixels], bytes ? ", " : "", bytes ? format_size(bytes).text : "");
    }
    if (bitmaps->holders.unreachable)
        print_line(out, ROW_INDENT "%s of all these not strongly reachable",
                   format_count(bitmaps->holders.unreachable).text);
}

static void print_totals(FILE *out, const struct analysis *analysis)
{
    const struct dump *dump = analysis->dump;
    const struct census *census = &analysis->census;
    uint64_t roots = 0;

    print_line(out, "%s (%s, HPROF %s)", dump->file->name, dump->is_android ? "Android" : "JVM",
               dump->version);
    if (dump->problem)
        print_line(out, "  PARTIAL: %s. Holders may be missing, and any figure may be wrong.",
                   dump->problem);
    array_for_each (note, dump->notes)
        print_line(out, "  Note: %s.", note->message);
    print_line(out, "  Heap           %s in %s objects and %s classes",
               format_size(census->all.bytes).text, format_count(census->all.objects).text,
               format_count(census->classes).text);
    for (int heap = 0; heap < HEAP_KIND_COUNT; heap++) {
        if (census->heaps[heap].bytes && census->heaps[heap].bytes < census->all.bytes)
            print_line(out, ROW_INDENT "%s in the %s heap",
                       format_size(census->heaps[heap].bytes).text, hprof_heap_names[heap]);
    }
    print_line(out, "  Reachable      %s in %s objects", format_size(census->reachable.bytes).text,
               format_count(census->reachable.objects).text);
    if (census->has_natives)
        print_line(out, ROW_INDENT "%s of native memory that they have registered",
                   format_size(census->native_bytes).text);
    for (int kind = 0; kind < ROOT_KIND_COUNT; kind++)
        roots += dump->root_counts[kind];
    print_line(out, "  Roots          %s; %s JNI global, which alone keep %s alive",
               format_count(roots).text, format_count(dump->root_counts[ROOT_JNI_GLOBAL]).text,
               format_size(census->pinned_bytes).text);
    if (dump->is_android || analysis->bitmaps.all)
        print_bitmap_totals(out, &analysis->bitmaps);
}

static void print_asked(const struct page *page)
{
    const struct analysis *analysis = page->analysis;
    const struct holding *asked = &analysis->asked;

    fputc('\n', page->out);
    if (!analysis->knows_asked_class) {
        print_line(page->out, "  %s: no such class in the dump", analysis->asked_class);
        return;
    }
    print_line(page->out, "  %s: %s strongly reachable, %s; %s not", analysis->asked_class,
               format_count(arrlenu(asked->objects)).text, describe_retained(asked->retained).text,
               format_count(asked->unreachable).text);
    print_groups(page, asked);
}

static bool has_only_activities_and_fragments(const struct analysis *analysis)
{
    array_for_each (object, analysis->leaks.objects) {
        enum lifecycle lifecycle = analysis->graph.lifecycles[*object];

        if (lifecycle != LIFECYCLE_DESTROYED_ACTIVITY && lifecycle != LIFECYCLE_DETACHED_FRAGMENT)
            return false;
    }
    return true;
}

static void print_leaks(const struct page *page)
{
    const struct analysis *analysis = page->analysis;
    const struct holding *leaks = &analysis->leaks;
    const struct leak_set *set = &analysis->leak_set;

    if (leaks->groups)
        fprintf(
            page->out, "\n  Leaked %s: %s, %s\n",
            has_only_activities_and_fragments(analysis) ? "Activities and Fragments" : "objects",
            format_count(arrlenu(leaks->objects)).text, describe_retained(leaks->retained).text);
    else if (analysis->dump->is_android && !analysis->dump->problem && !analysis->doubt &&
             !set->suppressed && !set->transient_count)
        fputs("\n  No destroyed Activity or detached Fragment is reachable.\n", page->out);
    print_groups(page, leaks);
    if (set->transient_count)
        fprintf(page->out,
                "\n  Not leaks: %s that only a finalizer, a debugger or the main thread's stack "
                "holds.\n",
                format_count(set->transient_count).text);
}

static void print_suppressed(const struct page *page)
{
    const struct analysis *analysis = page->analysis;
    const struct leak_set *set = &analysis->leak_set;

    if (!analysis->suppressions)
        return;
    fprintf(page->out, "\n  Suppressed: %s, %s\n", format_count(arrlenu(set->suppressed)).text,
            describe_retained(set->suppressed_retained).text);
    array_for_each (entry, analysis->suppressions->entries) {
        if (entry->leak_count)
            print_line(page->out, "    %11s %11s  leak:%s", format_count(entry->leak_count).text,
                       format_size(entry->bytes).text, entry->pattern);
    }
}

/* With its sign. `format` is format_size() or format_count(). */
static struct phrase describe_change(uint64_t before, uint64_t after,
                                     struct label (*format)(uint64_t))
{
    struct phrase phrase;

    snprintf(phrase.text, sizeof(phrase.text), "%c%s", after < before ? '-' : '+',
             format(after < before ? before - after : after - before).text);
    return phrase;
}

static void print_growth_totals(const struct page *page, const struct heap_growth *growth)
{
    const char *names[TOTAL_COUNT] = {
        "Reachable objects",     "Their size",        "Their native memory",
        "JNI global references", "Reachable bitmaps", page->analysis->asked_class ?: "Leaks"};

    fputc('\n', page->out);
    print_line(page->out, "  Since %s%s", growth->before->name,
               growth->before->problem ? ", which is PARTIAL" : "");
    fprintf(page->out, "    %11s %11s %11s\n", "Before", "After", "Change");
    for (int total = 0; total < TOTAL_COUNT; total++) {
        uint64_t before = growth->before->totals[total], after = growth->after->totals[total];
        bool is_size = total == TOTAL_REACHABLE_BYTES || total == TOTAL_NATIVE_BYTES;
        auto format = is_size ? format_size : format_count;

        if (before || after)
            print_line(page->out, "    %11s %11s %11s  %s", format(before).text, format(after).text,
                       describe_change(before, after, format).text, names[total]);
    }
}

static void print_growth(const struct page *page, const struct heap_growth *growth)
{
    const struct holder_growth *holders = growth->holders;
    const struct class_growth *classes = growth->classes;

    print_growth_totals(page, growth);
    fputs(holders ? "\n  What grew\n" : "\n  Nothing grew.\n", page->out);
    for (size_t i = 0; i < rows_shown(page, arrlenu(holders)); i++) {
        char *name = hprof_type_name(page->analysis->dump, holders[i].example);

        print_line(
            page->out, "  %3zu. %s: %s, from %s to %s object%s", i + 1, name,
            describe_change(holders[i].bytes_before, holders[i].bytes_after, format_size).text,
            format_count(holders[i].count_before).text, format_count(holders[i].count_after).text,
            plural(holders[i].count_after));
        print_path(page, holders[i].example, PATH_WITH_CAUSE);
        free(name);
    }
    print_rest(page, arrlenu(holders));
    if (classes)
        fprintf(page->out, "\n  Change by class\n    %11s %11s  Class\n", "Objects", "Size");
    for (size_t i = 0; i < rows_shown(page, arrlenu(classes)); i++)
        print_line(
            page->out, "    %11s %11s  %s",
            describe_change(classes[i].before.objects, classes[i].after.objects, format_count).text,
            describe_change(classes[i].before.bytes, classes[i].after.bytes, format_size).text,
            classes[i].name);
    print_rest(page, arrlenu(classes));
}

static struct phrase describe_bitmap(const struct dump_bitmap *bitmap)
{
    struct phrase phrase;

    if (bitmap->width && bitmap->height)
        snprintf(phrase.text, sizeof(phrase.text), "%u x %u, %s", bitmap->width, bitmap->height,
                 format_size(bitmap->bytes).text);
    else
        snprintf(phrase.text, sizeof(phrase.text), "%s", format_size(bitmap->bytes).text);
    return phrase;
}

static void print_bitmaps(const struct page *page)
{
    const struct dump_bitmaps *bitmaps = &page->analysis->bitmaps;
    const struct held_group *groups = bitmaps->holders.groups;

    if (groups)
        fputs("\n  Bitmaps by holder\n", page->out);
    for (size_t i = 0; i < rows_shown(page, arrlenu(groups)); i++) {
        print_line(page->out, "  %3zu. %s bitmap%s: %s", i + 1, format_count(groups[i].count).text,
                   plural(groups[i].count),
                   groups[i].weight ? format_size(groups[i].weight).text : "no known pixels");
        print_path(page, *groups[i].members, PATH_PLAIN);
    }
    print_rest(page, arrlenu(groups));
    for (size_t i = 0; i < rows_shown(page, arrlenu(bitmaps->all)) && bitmaps->all[i].bytes; i++) {
        fputs(i ? "" : "\n  Largest bitmaps\n", page->out);
        print_line(page->out, "    %s%s", describe_bitmap(&bitmaps->all[i]).text,
                   graph_reaches(&page->analysis->graph, bitmaps->all[i].object)
                       ? ""
                       : ", not strongly reachable");
    }
    if (bitmaps->copies)
        fprintf(page->out, "\n  Bitmaps with the same pixels: %s wasted\n",
                format_size(bitmaps->wasted_bytes).text);
    for (size_t i = 0; i < rows_shown(page, arrlenu(bitmaps->copies)); i++)
        print_line(page->out, "    %s copies of %s each",
                   format_count(bitmaps->copies[i].count).text,
                   describe_bitmap(&bitmaps->copies[i].bitmap).text);
    print_rest(page, arrlenu(bitmaps->copies));
}

static void print_reloaded(const struct page *page)
{
    const struct reloaded *all = page->analysis->reloaded;

    if (all)
        fputs("\n  Code that is loaded more than once\n", page->out);
    for (size_t i = 0; i < rows_shown(page, arrlenu(all)); i++) {
        print_line(page->out, "  %3zu. %s%s, by %s class loaders: %s", i + 1,
                   all[i].is_dex ? "" : "class ", all[i].name,
                   format_count(arrlenu(all[i].loaders.objects)).text,
                   describe_retained(all[i].loaders.retained).text);
        print_path(page, reloaded_example(&all[i]), PATH_WITH_CAUSE);
    }
    print_rest(page, arrlenu(all));
}

static void print_tables(const struct page *page)
{
    const struct class_row *pins = page->analysis->census.pins, *rows = page->analysis->census.rows;

    if (pins)
        fprintf(page->out, "\n  JNI global references\n    %11s %11s %11s  Class\n", "References",
                "Sole holder", "Retained");
    for (size_t i = 0; i < rows_shown(page, arrlenu(pins)); i++)
        print_line(page->out, "    %11s %11s %11s  %s", format_count(pins[i].jni_references).text,
                   format_count(pins[i].pinned.objects).text,
                   format_size(pins[i].pinned.bytes).text, pins[i].name);
    print_rest(page, arrlenu(pins));
    fprintf(page->out, "\n  Reachable objects by class\n    %11s %11s  Class\n", "Objects", "Size");
    for (size_t i = 0; i < rows_shown(page, arrlenu(rows)); i++)
        print_line(page->out, "    %11s %11s  %s", format_count(rows[i].reachable.objects).text,
                   format_size(rows[i].reachable.bytes).text, rows[i].name);
    print_rest(page, arrlenu(rows));
}

void hprof_text(FILE *out, struct analysis *analysis, const struct hprof_options *options)
{
    struct page page = {out, analysis, options->max_rows, options->max_steps ?: DEFAULT_STEPS};

    print_totals(out, analysis);
    if (options->growth)
        print_growth(&page, options->growth);
    if (analysis->asked_class)
        print_asked(&page);
    else
        print_leaks(&page);
    print_suppressed(&page);
    if (analysis->asked_class || options->growth)
        return;
    if (analysis->largest.groups)
        fputs("\n  Largest retainers\n", out);
    print_groups(&page, &analysis->largest);
    print_bitmaps(&page);
    print_reloaded(&page);
    print_tables(&page);
}
