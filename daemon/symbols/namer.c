#include "symbols/namer.h"

#define HAVE_DECL_BASENAME 1 /* or libiberty declares it again, differently */
#include <libiberty/demangle.h>
#include <sys/param.h>

#include "base/containers.h"
#include "base/text.h"
#include "symbols/debug_info.h"
#include "symbols/dex.h"
#include "symbols/dex_copies.h"
#include "symbols/elf_symbols.h"
#include "symbols/signal_trampoline.h"
#include "symbols/sorted_symbols.h"
#include "trace/record.h"

/* objcopy gives every symbol of bionic's linker this prefix, so that gdb tells them from libc's. */
#define LINKER_PREFIX "__dl_"
/* ART's mark on code that several methods share. */
#define SHARED_CODE_MARK "[DEDUPED]"

struct module_names {
    const struct module *key;
    struct module_elf opened;
    struct elf_symbols symbols;
    struct sorted_symbols *sorted_symbols; /* instead of `symbols`, in a large odex or oat file */
    struct debug_info *debug_info;
    struct dex *dex;
};

struct name_id {
    char *key;
    uint32_t value;
};

struct namer {
    struct dex_copies dex_copies;
    struct module_names *modules;
    struct name_id *functions; /* by mangled name, so that each is demangled once */
    struct name_id *files;
    uint32_t name_count;
};

struct namer *namer_new(uint32_t names_so_far)
{
    struct namer *namer = NEW(struct namer);

    namer_switch(namer, names_so_far);
    return namer;
}

void namer_switch(struct namer *namer, uint32_t names_so_far)
{
    namer->name_count = names_so_far;
    shfree(namer->functions);
    shfree(namer->files);
    sh_new_arena(namer->functions);
    sh_new_arena(namer->files);
}

uint32_t namer_name_count(const struct namer *namer)
{
    return namer->name_count;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    map_for_each (names, namer->modules) {
        dex_free(names->dex);
        debug_info_free(names->debug_info);
        elf_symbols_free(&names->symbols);
        sorted_symbols_close(names->sorted_symbols);
        module_close(&names->opened);
        module_release(names->key);
    }
    dex_copies_free(&namer->dex_copies);
    hmfree(namer->modules);
    shfree(namer->functions);
    shfree(namer->files);
    free(namer);
}

static struct module_names *names_of(struct namer *namer, const struct module *module)
{
    if (hmgeti(namer->modules, module) < 0) {
        struct module_names names = {.key = module_hold(module)};
        const uint8_t *dex_bytes =
            module->is_dex ? dex_copies_read(&namer->dex_copies, module) : NULL;

        if (!module->is_dex)
            names.opened = module_open(module);
        names.dex = dex_bytes ? dex_new(dex_bytes, module->size) : NULL;

        if (module->is_java)
            names.sorted_symbols = sorted_symbols_open(names.opened.elf);
        if (!names.sorted_symbols)
            names.symbols = elf_symbols_load(&names.opened);
        names.debug_info = debug_info_new(module, &names.opened);
        hmputs(namer->modules, names);
    }
    return hmgetp(namer->modules, module);
}

static uint32_t file_id(struct namer *namer, uint8_t **records, const char *file)
{
    uint32_t id = file ? shget(namer->files, file) : 0;

    if (file && !id) {
        id = ++namer->name_count;
        shput(namer->files, file, id);
        record_append(records, RECORD_NAME, NULL, 0, file, NULL);
    }
    return id;
}

static uint32_t function_id(struct namer *namer, uint8_t **records, const char *symbol,
                            bool is_java)
{
    uint32_t id = symbol ? shget(namer->functions, symbol) : 0;

    if (symbol && !id) {
        char *stem = must_format(
            "%.*s", (int)(is_java ? strlen(symbol) : symbol_stem_length(symbol)), symbol);
        char *demangled = cplus_demangle(stem, DMGL_PARAMS | DMGL_ANSI | DMGL_AUTO);

        id = ++namer->name_count;
        shput(namer->functions, symbol, id);
        record_append(records, RECORD_NAME, NULL, 0, demangled ?: stem, NULL);
        free(demangled);
        free(stem);
    }
    return id;
}

/* "boolean Main.bar(boolean)" becomes "Main.bar", as the interpreter's frames are named. The mark
 * of shared code is kept, since the name alone could be that of a method that did not run. Newer
 * versions of ART put it before what the methods' names have in common, as in "[DEDUPED] ?.a", and
 * older ones after the name of one method. */
static char *format_java_name(const char *name)
{
    if (text_starts_with(name, SHARED_CODE_MARK))
        return must_strdup(name);
    const char *mark = text_ends_with(name, " " SHARED_CODE_MARK) ? " " SHARED_CODE_MARK : "";
    size_t length = MIN(strcspn(name, "("), strlen(name) - strlen(mark));
    const char *space = memrchr(name, ' ', length);
    const char *start = space ? space + 1 : name;

    return must_format("%.*s%s", (int)(name + length - start), start, mark);
}

static const char *find_symbol_name(struct module_names *names, uint64_t address)
{
    if (names->sorted_symbols)
        return sorted_symbols_find(names->sorted_symbols, address);
    const struct elf_symbol *symbol = elf_symbols_find(&names->symbols, address);

    if (symbol && names->key->is_bionic_linker && text_starts_with(symbol->name, LINKER_PREFIX))
        return symbol->name + strlen(LINKER_PREFIX);
    return symbol ? symbol->name : NULL;
}

/* Returns an array for the caller to arrfree. */
static struct source_frame *find_native_frames(struct module_names *names, uint64_t address)
{
    struct source_frame *sources = NULL;

    /* A frame's address is its return address less one, but no call precedes a trampoline. */
    if (is_signal_trampoline(names->key, address + 1)) {
        const char *name = find_symbol_name(names, address + 1) ?: "[signal trampoline]";

        arrput(sources, (struct source_frame){.function = name});
        return sources;
    }
    const char *name = find_symbol_name(names, address);

    sources = debug_info_find(names->debug_info, address);
    /* The symbol names the outermost function, so it reads the same with or without DWARF. */
    if (name && !sources)
        arrput(sources, (struct source_frame){0});
    if (name)
        arrlast(sources).function = name;
    return sources;
}

void namer_describe(struct namer *namer, uint8_t **records, uint32_t frame,
                    const struct module *module, uint64_t address)
{
    struct module_names *names = names_of(namer, module);
    struct source_frame *sources = find_native_frames(names, address);
    struct dex_place place = {0};
    if (names->dex && dex_find(names->dex, address, &place))
        arrput(sources, ((struct source_frame){place.method, place.file, place.line}));

    array_for_each (source, sources) {
        struct symbol_record record = {
            .frame = frame,
            .line = source->line,
            .inlined = source != &arrlast(sources),
        };

        char *java =
            module->is_java && source->function ? format_java_name(source->function) : NULL;
        record.function = function_id(namer, records, java ?: source->function, module->is_java);
        free(java);
        record.file = file_id(namer, records, source->file);
        RECORD_APPEND(records, RECORD_SYMBOL, record, NULL);
    }
    arrfree(sources);
    free(place.method);
    free(place.file);
}
