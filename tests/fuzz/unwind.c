/* An ELF file from a target: its unwind tables and ARM code, their rules at work, its symbols
 * and its DWARF. */
#include "fuzz.h"

#include "symbols/companions.h"
#include "symbols/namer.h"
#include "unwind/sources.h"

#define STACK 0x8000
#define STACK_SIZE 256
#define LOOKS 96

/* libelf loses a few bytes on a damaged table of names. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
const char *__lsan_default_suppressions(void)
{
    return "leak:libelf.so";
}

static void step(const struct frame_rule *rule, enum arch arch, const uint8_t *data, size_t size)
{
    struct stack_copy stack = {STACK, size < STACK_SIZE ? size : STACK_SIZE, data, false};
    struct registers registers = {.arch = arch};

    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers.value[i] = STACK + 4 * i;
    frame_rule_quick(rule, abi_of(arch));
    frame_rule_step(rule, &registers, &stack);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    elf_version(EV_CURRENT);
    write_input(data, size);
    struct module *module = module_new(dup(INPUT_FD), size % 3 ? "input" : "input.odex", 0, size);

    if (!module)
        return 0;
    struct namer *namer = namer_new(0);
    uint8_t *records = NULL;

    /* So that one input can hold skeletons and their split units, or refer to its own strings. */
    module->package_fd = dup(INPUT_FD);
    module_lacks_companions(module);
    module->supplement_fd = dup(INPUT_FD);
    for (uint64_t at = 0; at < LOOKS && module->code_segments; at++) {
        uint64_t address = module->code_segments->p_vaddr + at;
        struct frame_rule *rule = find_frame_rule(module, address, size % 2 == 0);

        namer_describe(namer, &records, 1, module, address);
        if (rule)
            step(rule, module->arch, data, size);
        frame_rule_free(rule);
    }
    arrfree(records);
    namer_free(namer);
    module_free(module);
    return 0;
}
