#include "unwind/java_code.h"

#include <unistd.h>

#include "base/units.h"
#include "symbols/dex.h"
#include "symbols/elf_symbols.h"

#define MOST_ENTRIES 100000
#define LARGEST_JIT_IMAGE (64 * MIB)
#define ANDROID_MAGIC "Android"

void java_code_clear(struct java_code *java)
{
    hmfree(java->known);
    hmfree(java->compiled_methods);
}

const struct module *java_code_get_unknown_dex(void)
{
    static uint8_t no_bytecode[1];
    static struct module module = {
        .path = "[interpreted]",
        .build_id = "",
        .fd = -1,
        .image = no_bytecode,
        .is_dex = true,
        .is_java = true,
        .debug_fd = -1,
        .supplement_fd = -1,
        .package_fd = -1,
        .size = sizeof(no_bytecode),
    };

    return &module;
}

static uint64_t field(const uint8_t *bytes, size_t offset, size_t size)
{
    uint64_t value = 0;

    memcpy(&value, bytes + offset, size);
    return value;
}

/* ART repacks its images again and again. A method stays with the first image that described it, so
 * that its frames stay the same, and the later images can be freed. */
static void add_method(struct java_code *java, const struct elf_symbol *method,
                       const struct module *image, struct code_map *map)
{
    struct code_range range = {method->address, method->address + method->size, 0, image};
    const struct code_range *old = code_map_find(map, range.start);
    size_t name_hash = stbds_hash_string((char *)method->name, 0);

    if (!method->size || (old && old->module && !old->module->image))
        return;
    if (old && old->module && old->start == range.start && old->end == range.end &&
        hmget(java->compiled_methods, range.start) == name_hash)
        return;
    hmput(java->compiled_methods, range.start, name_hash);
    code_map_add(map, range);
}

/* One image may describe many methods, with other images' methods between them. */
static void add_compiled(struct java_code *java, const struct java_source *source,
                         struct java_entry entry, struct code_map *map)
{
    const struct module *module =
        entry.size <= LARGEST_JIT_IMAGE
            ? module_registry_copy(source->modules, source->memory_fd, entry.image, entry.size)
            : NULL;

    if (!module_set_keep(source->held, module))
        return;
    struct module_elf opened = module_open(module);
    struct elf_symbols symbols = elf_symbols_load(&opened);
    array_for_each (method, symbols.list)
        add_method(java, method, module, map);
    elf_symbols_free(&symbols);
    module_close(&opened);
}

static void add_dex(const struct java_source *source, struct java_entry entry, struct maps *maps,
                    struct code_map *map)
{
    uint8_t header[DEX_HEADER_SIZE];

    if (pread(source->memory_fd, header, sizeof(header), (off_t)entry.image) != sizeof(header))
        return;
    struct dex_range code = dex_get_code_range(header);
    if (!maps->entries)
        maps_read(source->tid, maps);
    const struct module *module =
        module_registry_find_dex(source->modules, source->tid, source->root_fd, source->memory_fd,
                                 maps_find(maps, entry.image), entry.image);
    if (module_set_keep(source->held, module) && code.start < code.end)
        code_map_add(map, (struct code_range){entry.image + code.start, entry.image + code.end,
                                              entry.image, module});
}

/* A descriptor is two ints, two pointers of which the last is the first entry, and on Android a
 * magic and a counter of changes. An entry is two links, an image, its size and a time stamp. */
static bool refresh_list(struct java_code *java, size_t which, const struct java_source *source,
                         struct code_map *map)
{
    struct java_list *list = &java->lists[which];
    size_t word = source->abi->word_size, size_at = source->abi == abi_of(ARCH_ARM) ? 16 : 3 * word;
    uint8_t bytes[sizeof(list->last_seen)] = {0};
    struct maps maps = {0};
    bool has_news = false;

    if (!list->descriptor ||
        pread(source->memory_fd, bytes, sizeof(bytes), (off_t)list->descriptor) <
            (ssize_t)(8 + 2 * word) ||
        !memcmp(bytes, list->last_seen, sizeof(bytes)))
        return false;
    memcpy(list->last_seen, bytes, sizeof(bytes));
    bool has_stamps = !memcmp(bytes + 8 + 2 * word, ANDROID_MAGIC, strlen(ANDROID_MAGIC));
    uint64_t next = field(bytes, 8 + word, word) & source->abi->pointer_mask;

    /* The list may change under us, so nothing in it is trusted, not even that it ends. */
    for (int i = 0;
         next && i < MOST_ENTRIES && pread(source->memory_fd, bytes, size_at + 16, (off_t)next) > 0;
         i++) {
        struct java_entry entry = {next, field(bytes, 2 * word, word) & source->abi->pointer_mask,
                                   field(bytes, size_at, 8),
                                   has_stamps ? field(bytes, size_at + 8, 8) : 0};

        next = field(bytes, 0, word) & source->abi->pointer_mask;
        if (hmget(java->known, entry))
            continue;
        hmput(java->known, entry, true);
        has_news = true;
        if (which == JAVA_JIT_LIST)
            add_compiled(java, source, entry, map);
        else
            add_dex(source, entry, &maps, map);
    }
    maps_free(&maps);
    return has_news;
}

bool java_code_refresh(struct java_code *java, const struct java_source *source,
                       struct code_map *map)
{
    bool has_news = false;

    for (size_t which = 0; which < JAVA_LIST_COUNT; which++)
        has_news |= refresh_list(java, which, source, map);
    return has_news;
}
