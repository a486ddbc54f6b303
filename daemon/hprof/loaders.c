#include "hprof/loaders.h"

#include "hprof/classes.h"
#include "hprof/index.h"
#include "hprof/values.h"

#define DEX_LOADER "dalvik.system.BaseDexClassLoader"
#define PATH_LIST "dalvik.system.DexPathList"
#define MOST_DEX_FILES 1024

struct load {
    uint32_t loader;
    const char *name;
};

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct load *)a)->name, ((const struct load *)b)->name)
               ?: dump_compare_objects(a, b);
}

static void add_dex_files(struct load **loads, struct dump *dump, uint32_t loader)
{
    uint32_t list = dump_reference(dump, loader, DEX_LOADER, "pathList");
    uint32_t array = dump_reference(dump, list, PATH_LIST, "dexElements");

    if (array == NO_OBJECT || dump->objects[array].kind != OBJECT_ARRAY)
        return;
    struct item item = dump_item(dump, array);
    for (uint32_t i = 0; i < item.length && i < MOST_DEX_FILES; i++) {
        uint32_t element = dump_find(dump, take_number(dump->file, &item.data, dump->id_size));
        uint32_t dex = dump_reference(dump, element, PATH_LIST "$Element", "dexFile");
        const char *name =
            dump_string(dump, dump_reference(dump, dex, "dalvik.system.DexFile", "mFileName"));

        if (!dump_reserve(dump, 4 * sizeof(**loads)))
            return;
        if (name)
            arrput(*loads, ((struct load){loader, name}));
    }
}

static struct load *dex_loads(struct dump *dump, const struct graph *graph)
{
    uint32_t *loaders = dump_instances(dump, DEX_LOADER);
    struct load *loads = NULL;

    array_for_each (loader, loaders) {
        if (graph_reaches(graph, *loader))
            add_dex_files(&loads, dump, *loader);
    }
    arrfree(loaders);
    return loads;
}

static struct load *class_loads(const struct dump *dump, const struct graph *graph)
{
    struct load *loads = NULL;

    array_for_each (class, dump->classes) {
        uint32_t loader = dump_find(dump, class->loader_id);

        if (loader != NO_OBJECT && graph_reaches(graph, loader))
            arrput(loads, ((struct load){loader, dump->names[class->name]}));
    }
    return loads;
}

/* Takes the loads over. A class is listed only for loaders that nothing listed so far explains, or
 * a library of a thousand classes would be listed a thousand times. */
static void add_repeats(struct reloaded **all, struct load *loads, bool is_dex, bool *is_listed)
{
    array_sort(loads, by_name);
    for (size_t first = 0, end = 0; first < arrlenu(loads); first = end) {
        uint32_t *loaders = NULL;
        bool is_news = is_dex;

        for (; end < arrlenu(loads) && !strcmp(loads[first].name, loads[end].name); end++) {
            is_news |= !is_listed[loads[end].loader];
            if (!loaders || arrlast(loaders) != loads[end].loader)
                arrput(loaders, loads[end].loader);
        }
        if (arrlenu(loaders) < 2 || !is_news) {
            arrfree(loaders);
            continue;
        }
        array_for_each (loader, loaders)
            is_listed[*loader] = true;
        arrput(*all, ((struct reloaded){loads[first].name, is_dex, {.objects = loaders}}));
    }
    arrfree(loads);
}

static int more_copies_first(const void *a, const void *b)
{
    const struct reloaded *first = a, *second = b;

    return COMPARE(arrlenu(second->loaders.objects), arrlenu(first->loaders.objects))
               ?: strcmp(first->name, second->name);
}

struct reloaded *reloaded_find(struct dump *dump, const struct graph *graph)
{
    bool *is_listed = must_calloc(dump->count, sizeof(bool));
    struct reloaded *all = NULL;

    add_repeats(&all, dex_loads(dump, graph), true, is_listed);
    add_repeats(&all, class_loads(dump, graph), false, is_listed);
    array_sort(all, more_copies_first);
    free(is_listed);
    return all;
}

void reloaded_free(struct reloaded *all)
{
    array_for_each (reloaded, all)
        holding_clear(&reloaded->loaders);
    arrfree(all);
}

uint32_t reloaded_example(const struct reloaded *reloaded)
{
    const struct held_group *commonest = reloaded->loaders.groups;

    array_for_each (group, reloaded->loaders.groups)
        commonest = group->count > commonest->count ? group : commonest;
    return *commonest->members;
}
