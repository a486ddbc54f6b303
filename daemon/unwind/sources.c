#include "unwind/sources.h"

#include "base/text.h"
#include "symbols/address_range.h"
#include "symbols/elf_symbols.h"
#include "symbols/signal_trampoline.h"
#include "unwind/cfi.h"
#include "unwind/epilogue.h"
#include "unwind/exidx.h"

/* The dynamic loader's entry code runs constructors and has no unwind table. On 32-bit ARM, nor has
 * a program's. */
#define LOADER_ENTRY_SIZE 256
#define ARM_ENTRY_SIZE 48

/* In arm64's struct rt_sigframe, x0 to x30, sp and pc follow the siginfo, the start of the ucontext
 * and the fault address. */
constexpr int32_t ARM64_SIGNAL_REGISTERS_OFFSET = 128 + 176 + 8;

struct unwind_tables {
    struct cfi *cfi;
    struct address_range *start_functions; /* sorted */
};

/* bionic marks these two as outermost only in DWARF, and not in every version. A new thread's
 * null return address is no substitute: it is saved above the stack top that clone was given. */
static struct address_range *find_start_functions(const struct module *module)
{
    struct address_range *functions = NULL;

    if (strcmp(text_base_name(module->path), "libc.so") != 0)
        return NULL;
    struct module_elf opened = module_open(module);
    struct elf_symbols symbols = elf_symbols_load(&opened);
    array_for_each (symbol, symbols.list) {
        if (!strcmp(symbol->name, "__libc_init") || !strcmp(symbol->name, "__start_thread"))
            arrput(functions,
                   ((struct address_range){symbol->address, symbol->address + symbol->size}));
    }
    elf_symbols_free(&symbols);
    module_close(&opened);
    ranges_sort(functions);
    return functions;
}

static void free_tables(void *contents)
{
    struct unwind_tables *tables = contents;

    cfi_free(tables->cfi);
    arrfree(tables->start_functions);
    free(tables);
}

static const struct unwind_tables *get_tables(const struct module *module)
{
    struct module_annex *annex = module_annex(module, ANNEX_UNWIND_TABLES);

    if (!annex->free) {
        struct unwind_tables *tables = NEW(struct unwind_tables);

        tables->cfi = cfi_new(module);
        tables->start_functions = find_start_functions(module);
        *annex = (struct module_annex){tables, free_tables};
    }
    return annex->contents;
}

static struct frame_rule *create_outermost_rule(void)
{
    struct frame_rule *rule = frame_rule_shrink(frame_rule_new());

    rule->is_outermost = true;
    return rule;
}

static bool is_entry_code(const struct module *module, uint64_t address)
{
    if (module->is_loader)
        return address - module->entry < LOADER_ENTRY_SIZE;
    return module->arch == ARCH_ARM && !module->is_library &&
           address - module->entry < ARM_ENTRY_SIZE;
}

/* Since Linux 5.8 the vDSO has no table for its trampoline. The frame record that the kernel leaves
 * would skip the function that was interrupted. */
static struct frame_rule *create_arm64_signal_rule(void)
{
    struct frame_rule *rule = frame_rule_new();

    rule->base = abi_of(ARCH_ARM64)->sp;
    rule->offset = ARM64_SIGNAL_REGISTERS_OFFSET;
    rule->is_signal_frame = true;
    for (uint8_t column = 0; column <= RETURN_ADDRESS_COLUMN; column++)
        rule->saved[rule->saved_count++] =
            (struct saved_register){.column = column, .offset = column * (int32_t)sizeof(uint64_t)};
    return rule;
}

/* .ARM.exidx is right only at calls, so for a pc the code itself comes first. */
static struct frame_rule *find_arm_rule(const struct module *module, const struct exidx *exidx,
                                        uint32_t address, bool is_thumb)
{
    if (!(address & 1))
        return epilogue_rule_at(module, address, is_thumb, false) ?: exidx_rule_at(exidx, address);
    struct frame_rule *rule = exidx_rule_at(exidx, address);

    if (follows_arm_call(module, address + 1, is_thumb))
        return rule ?: epilogue_rule_at(module, address + 1, is_thumb, true);
    if (rule && rule->is_signal_frame)
        return rule;
    frame_rule_free(rule);
    return NULL;
}

struct frame_rule *find_frame_rule(const struct module *module, uint64_t address, bool is_thumb)
{
    if (!module || module->arch == ARCH_UNKNOWN)
        return NULL;
    const struct unwind_tables *tables = get_tables(module);
    struct cfi *cfi = tables->cfi;

    if (ranges_find(tables->start_functions, address))
        return create_outermost_rule();
    /* A signal handler returns to the very first byte of its trampoline. */
    bool is_trampoline = is_signal_trampoline(module, address + 1);
    if (is_trampoline && module->arch == ARCH_ARM64)
        return create_arm64_signal_rule();
    struct frame_rule *rule = is_trampoline ? cfi_rule_at(cfi, address + 1) : NULL;

    if (rule && rule->is_signal_frame)
        return rule;
    frame_rule_free(rule);
    rule = cfi_rule_at(cfi, address);
    if (!rule && is_entry_code(module, address))
        return create_outermost_rule();
    return rule || module->arch != ARCH_ARM
               ? rule
               : find_arm_rule(module, cfi_exidx(cfi), (uint32_t)address, is_thumb);
}
