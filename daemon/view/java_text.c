#include "view/java_text.h"

#include <sys/param.h>

#include "base/containers.h"
#include "base/units.h"
#include "model/holders.h"
#include "model/java.h"
#include "model/words.h"
#include "view/print.h"

#define MEASURES_IN_ART (MEASURE_JAVA_PIXELS - 1)
#define NOT_MEASURED "not measured"

static const char *at_least(bool is_lower_bound)
{
    return is_lower_bound ? "at least " : "";
}

static void print_heap(FILE *out, const struct model_process *process,
                       const struct java_summary *java)
{
    const struct collection_record *last = java->last_collection;
    struct amount large = totals_live(&process->books[KIND_JAVA_LARGE].totals);
    struct relief relief = java_relief(java, process);

    if (last)
        print_line(out, "  Java heap      %s of %s after the last of %s collection%s",
                   format_size(last->used).text, format_size(last->limit).text,
                   format_count(java->runtime->collections).text,
                   plural(java->runtime->collections));
    else
        print_line(out, "  Java heap      %s",
                   java_measures(java, MEASURE_HEAP) && !java->runtime->collections
                       ? "no collection yet"
                       : NOT_MEASURED);
    if (java_measures(java, MEASURE_LARGE_OBJECTS))
        print_line(out, "  Large objects  %s%s in %s",
                   at_least(java_is_late(java, MEASURE_LARGE_OBJECTS)),
                   format_size(large.bytes).text, format_count(large.count).text);
    if (java->runtime->registered_native)
        print_line(out, "  Registered     %s%s of native memory, with the runtime",
                   at_least(java_is_late(java, MEASURE_REGISTERED_NATIVE)),
                   format_size(java->runtime->registered_native).text);
    if (relief.bytes)
        print_line(out,
                   "  Relief         moving bitmaps' pixels to native memory would free %s of Java "
                   "heap; the address space %s",
                   format_size(relief.bytes).text,
                   relief.has_room ? "has room for them" : "has NO room for them");
}

static void print_bitmap_totals(FILE *out, const struct java_summary *java)
{
    if (!java->has_bitmaps) {
        print_line(out, "  Bitmaps        " NOT_MEASURED);
        return;
    }
    print_line(out, "  Bitmaps        %s%s%s", at_least(java->bitmaps_are_lower_bound),
               format_count(arrlenu(java->bitmaps)).text,
               java->runtime->assumes_pixels
                   ? " (with no bitmap library, each non-movable byte array is taken for one)"
                   : "");
    for (enum storage storage = 0; storage < STORAGE_COUNT; storage++) {
        if (java->stored[storage].count)
            print_line(out, "                 %s %s%s%s",
                       format_count(java->stored[storage].count).text, storage_terms[storage].prose,
                       storage ? ": " : "",
                       storage ? format_size(java->stored[storage].bytes).text : "");
    }
}

void print_java_totals(FILE *out, const struct model_process *process,
                       const struct java_summary *java)
{
    struct reference_count global = java_references(process, KIND_JNI_GLOBAL),
                           weak = java_references(process, KIND_JNI_WEAK);

    bool has_art = java->runtime && java->runtime->measured & MEASURES_IN_ART;

    if (has_art)
        print_heap(out, process, java);
    if (java->runtime)
        print_bitmap_totals(out, java);
    if (global.is_measured || weak.is_measured)
        print_line(out, "  JNI references %s%s global and %s%s weak, of %s each",
                   at_least(global.is_lower_bound),
                   global.is_measured ? format_count(global.count).text : "uncounted",
                   at_least(weak.is_lower_bound),
                   weak.is_measured ? format_count(weak.count).text : "uncounted",
                   format_count(JNI_TABLE_SIZE).text);
    else if (has_art)
        print_line(out, "  JNI references " NOT_MEASURED);
}

static void print_bitmap(FILE *out, const struct model *model, const struct model_process *process,
                         struct bitmap_group group)
{
    const struct bitmap_record *bitmap = group.example;
    char sides[48] = "sides unknown";

    if (bitmap->width)
        snprintf(sides, sizeof(sides), "%u x %u", (unsigned)bitmap->width,
                 (unsigned)bitmap->height);
    print_line(out, "    %s%s%s, %s, %s; %s%s old, thread %s",
               group.count > 1 ? format_count(group.count).text : "", group.count > 1 ? " of " : "",
               bitmap->storage ? format_size(bitmap->bytes).text : "unknown size", sides,
               storage_terms[bitmap->storage].prose, group.count > 1 ? "up to " : "",
               format_duration(model_age(model, process, bitmap->time)).text,
               model->threads[bitmap->thread] ?: "unnamed");
}

static void print_bitmaps(FILE *out, const struct model *model, const struct model_process *process,
                          const struct java_summary *java, const struct report_options *options)
{
    size_t groups = arrlenu(java->groups);

    if (!groups)
        return;
    fputs("\n  Largest bitmaps\n", out);
    for (size_t i = 0; i < MIN(arrlenu(java->bitmaps), MIN(options->max_stacks, 5)); i++)
        print_bitmap(out, model, process, (struct bitmap_group){&java->bitmaps[i]->bitmap, 1});
    fputs("\n  Bitmaps by size and stack\n", out);
    for (size_t i = 0; i < MIN(groups, options->max_stacks); i++) {
        print_bitmap(out, model, process, java->groups[i]);
        print_stack(out, model, java->groups[i].example->stack, KIND_BITMAP, options->max_frames);
    }
    if (groups > options->max_stacks)
        print_line(out, "    ... and %zu more (--top)", groups - options->max_stacks);
}

struct dex_group {
    char *key; /* the location */
    const struct dex_record *latest;
    struct amount open;
};

static int most_copies_first(const void *left, const void *right)
{
    const struct dex_group *a = left, *b = right;

    return COMPARE(b->open.count, a->open.count) ?: COMPARE(b->open.bytes, a->open.bytes) ?: strcmp(a->key, b->key);
}

static void print_dex_files(FILE *out, const struct model *model, const struct java_summary *java,
                            const struct report_options *options)
{
    struct dex_group *by_location = NULL, *sorted = NULL;

    array_for_each (file, java->dex_files) {
        const struct dex_group *known = shgetp_null(by_location, (*file)->text[0]);
        struct dex_group group = {(char *)(*file)->text[0], &(*file)->dex,
                                  known ? known->open : (struct amount){0}};

        amount_add(&group.open, (struct amount){group.latest->bytes, 1});
        shputs(by_location, group);
    }
    map_for_each (group, by_location)
        arrput(sorted, *group);
    array_sort(sorted, most_copies_first);
    if (sorted)
        fprintf(out, "\n  Open dex files%s\n",
                java_is_late(java, MEASURE_DEX) ? ", since recording began" : "");
    for (size_t i = 0; i < MIN(arrlenu(sorted), options->max_stacks); i++) {
        print_line(out, "    %s x %s, %s", format_count(sorted[i].open.count).text, sorted[i].key,
                   format_size(sorted[i].open.bytes).text);
        if (sorted[i].open.count > 1 || options->all_stacks)
            print_stack(out, model, sorted[i].latest->stack, KIND_JAVA_LARGE, options->max_frames);
    }
    arrfree(sorted);
    shfree(by_location);
}

static void print_reference_creators(FILE *out, const struct model *model,
                                     const struct model_process *process, enum kind kind,
                                     const struct report_options *options)
{
    if (!java_references(process, kind).knows_only_creators)
        return;
    struct holders creators = holders_live(model, &process->books[kind], false);
    size_t count = arrlenu(creators.list);

    if (count)
        fprintf(out, "\n  Creators of %s (32-bit ARM does not show which were deleted)\n",
                kind_terms[kind].advice);
    for (size_t i = 0; i < MIN(count, options->max_stacks); i++) {
        print_line(out, "  %3zu. %s created", i + 1,
                   format_count(creators.list[i].added.count).text);
        print_stack(out, model, creators.list[i].stack, kind, options->max_frames);
    }
    if (count > options->max_stacks)
        print_line(out, "       ... and %zu more (--top)", count - options->max_stacks);
    holders_free(&creators);
}

void print_java_items(FILE *out, const struct model *model, const struct model_process *process,
                      const struct java_summary *java, const struct report_options *options)
{
    size_t errors = arrlenu(java->errors);

    for (size_t i = 0; i < MIN(errors, options->max_stacks); i++) {
        const struct oom_record *error = &java->errors[i]->oom;

        fputc('\n', out);
        print_line(out, "  OutOfMemoryError after %s, in thread %s: %s",
                   format_duration(error->time).text, model->threads[error->thread] ?: "unnamed",
                   oom_terms[error->verdict].prose);
        print_line(out, "    %s", java->errors[i]->text[0]);
        print_stack(out, model, error->stack, KIND_JAVA_LARGE, options->max_frames);
    }
    if (errors > options->max_stacks)
        print_line(out, "    ... and %zu more (--top)", errors - options->max_stacks);
    print_reference_creators(out, model, process, KIND_JNI_GLOBAL, options);
    print_reference_creators(out, model, process, KIND_JNI_WEAK, options);
    print_bitmaps(out, model, process, java, options);
    print_dex_files(out, model, java, options);
}
