#include "model/symbol_folder.h"

#include <fcntl.h>

#include "base/containers.h"
#include "base/log.h"
#include "base/text.h"
#include "symbols/companions.h"
#include "symbols/files.h"
#include "symbols/namer.h"

struct match {
    struct module *module;
    bool other_build_seen;
    bool lacks_companions;
};

/* A folder often holds a library twice, stripped and not. */
static int richness(const struct module *module)
{
    if (!module)
        return -1;
    struct module_elf opened = module_open(module);
    int score = (module_get_dwarf_file(&opened) ? 2 : 0) +
                (elf_section_named(opened.elf, ".symtab") ? 1 : 0);
    module_close(&opened);
    return score;
}

struct search {
    const struct model *model;
    struct match *matches;
};

static void consider(const struct module *candidate, void *context)
{
    const struct search *search = context;

    for (ptrdiff_t i = 1; i < arrlen(search->model->modules); i++) {
        const struct model_module *wanted = &search->model->modules[i];
        struct match *match = &search->matches[i];

        if (!*wanted->build_id || strcmp(wanted->build_id, candidate->build_id) != 0) {
            match->other_build_seen |=
                !strcmp(text_base_name(wanted->path), text_base_name(candidate->path));
        } else if (richness(candidate) > richness(match->module)) {
            module_free(match->module);
            match->module =
                module_new(fcntl(candidate->fd, F_DUPFD_CLOEXEC, 0), candidate->path, 0, 0);
        }
    }
}

static void offer_companion(const struct module *candidate, void *context)
{
    const struct search *search = context;

    for (ptrdiff_t i = 1; i < arrlen(search->model->modules); i++) {
        if (search->matches[i].lacks_companions)
            module_offer_companion(search->matches[i].module, candidate,
                                   text_base_name(search->model->modules[i].path));
    }
}

/* What a file refers to may be anywhere in the directory, since builds are copied and rearranged.
 */
static void find_companions(const char *directory, struct search *search)
{
    bool is_any_lacking = false;

    for (ptrdiff_t i = 1; i < arrlen(search->model->modules); i++) {
        struct match *match = &search->matches[i];

        if (!match->module)
            continue;
        module_find_companions(match->module, -1);
        match->lacks_companions = module_lacks_companions(match->module);
        is_any_lacking |= match->lacks_companions;
    }
    if (is_any_lacking)
        for_each_module_under(directory, offer_companion, search);
}

static void name_frames(struct model *model, const struct match *matches)
{
    struct namer *namer = namer_new((uint32_t)arrlenu(model->names) - 1);
    uint8_t *records = NULL;

    for (uint32_t id = 1; id < arrlenu(model->frames); id++) {
        const struct model_frame *frame = &model->frames[id];
        const struct module *module = matches[frame->record.module].module;
        bool has_line = frame->symbol_count && model->symbols[frame->first_symbol].file;

        if (module && !has_line)
            namer_describe(namer, &records, id, module, frame->record.address);
    }
    model_apply(model, records, arrlenu(records));
    arrfree(records);
    namer_free(namer);
}

int symbol_folder_apply(const char *folder, struct model *model)
{
    size_t count = arrlenu(model->modules), used = 0;
    struct match *matches = must_calloc(count, sizeof(*matches));
    struct search search = {model, matches};
    int error = for_each_module_under(folder, consider, &search);

    find_companions(folder, &search);
    name_frames(model, matches);
    for (size_t i = 1; i < count; i++) {
        const struct model_module *wanted = &model->modules[i];

        if (!matches[i].module && matches[i].other_build_seen)
            log_warning("%s in %s is not used: the recorded one has %s%s",
                        text_base_name(wanted->path), folder,
                        *wanted->build_id ? "another build id, " : "no build id to match",
                        wanted->build_id);
        used += matches[i].module != NULL;
        module_free(matches[i].module);
    }
    if (!error && !used)
        log_warning("no file in %s has the build id of a library in this trace", folder);
    free(matches);
    return error;
}
