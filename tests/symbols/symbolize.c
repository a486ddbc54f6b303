/* usage: symbolize FILE <ADDRESSES
 * Prints what a report would show for each address, in the form of llvm-symbolizer --addresses
 * --output-style=GNU: the address, and then two lines for each function, innermost first. */
#include <fcntl.h>
#include <inttypes.h>

#include "base/containers.h"
#include "model/model.h"
#include "symbols/companions.h"
#include "symbols/files.h"
#include "symbols/namer.h"

static void print_frame(const struct model *model, const struct model_frame *frame)
{
    printf("0x%" PRIx64 "\n", frame->record.address);
    if (!frame->symbol_count)
        puts("??\n??:0");
    for (uint32_t i = 0; i < frame->symbol_count; i++) {
        const struct symbol_record *symbol = &model->symbols[frame->first_symbol + i];

        printf("%s\n%s:%" PRIu64 "\n", model->names[symbol->function] ?: "??",
               model->names[symbol->file] ?: "??", symbol->line);
    }
}

int main(int argc, char **argv)
{
    elf_version(EV_CURRENT);
    int fd = argc == 2 ? open_regular(AT_FDCWD, argv[1]) : -1;
    struct module *module = fd < 0 ? NULL : module_new(fd, argv[1], 0, 0);

    if (!module) {
        fputs("usage: symbolize ELF_FILE <ADDRESSES\n", stderr);
        return 2;
    }
    struct module_record module_record = {module->is_java};
    struct namer *namer = namer_new(0);
    struct model *model = model_new();
    uint8_t *records = NULL;
    char line[32];

    module_find_companions(module, -1);
    RECORD_APPEND(&records, RECORD_MODULE, module_record, module->path);
    for (uint32_t id = 1; fgets(line, sizeof(line), stdin); id++) {
        struct frame_record frame = {1, strtoull(line, NULL, 16)};

        RECORD_APPEND(&records, RECORD_FRAME, frame, NULL);
        namer_describe(namer, &records, id, module, frame.address);
    }
    bool is_applied = model_apply(model, records, arrlenu(records));
    for (size_t id = 1; id < arrlenu(model->frames); id++)
        print_frame(model, &model->frames[id]);
    arrfree(records);
    model_free(model);
    namer_free(namer);
    module_free(module);
    return !is_applied;
}
