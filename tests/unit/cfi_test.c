#include <dwarf.h>
#include <sys/resource.h>

#include "base/text.h"
#include "base/units.h"
#include "elf_writer.h"
#include "support.h"
#include "symbols/files.h"
#include "trace/record.h"
#include "unwind/arm_frame.h"
#include "unwind/cfi.h"
#include "unwind/sources.h"
#include "unwind/unwinder.h"

constexpr uint64_t CODE_ADDRESS = 0x1000;
constexpr uint64_t CODE_SIZE = 0x40;
constexpr uint64_t STACK_ADDRESS = 0x10000;

static const struct saved_register *find_saved_register(const struct frame_rule *rule, int column)
{
    for (size_t i = 0; i < rule->saved_count; i++) {
        if (rule->saved[i].column == column)
            return &rule->saved[i];
    }
    return NULL;
}

static bool has_operations(struct expression actual, const Dwarf_Op *expected, size_t count)
{
    bool is_equal = actual.count == count;

    for (size_t i = 0; i < count && is_equal; i++)
        is_equal =
            actual.ops[i].atom == expected[i].atom && actual.ops[i].number == expected[i].number;
    return is_equal;
}

static bool agrees_on_register(const struct saved_register *actual, Dwarf_Frame *frame, int number)
{
    Dwarf_Op buffer[3], *ops;
    size_t count;

    if (dwarf_frame_register(frame, number, buffer, &ops, &count) || !count)
        return !actual;
    if (count == 2 && ops[1].atom == DW_OP_stack_value)
        return !actual;
    if (count == 2 && ops[1].atom == DW_OP_plus_uconst)
        return actual && !actual->expression.ops && actual->offset == (int32_t)ops[1].number;
    if (count == 1 && ops[0].atom == DW_OP_call_frame_cfa)
        return actual && !actual->expression.ops && !actual->offset;
    return actual && has_operations(actual->expression, ops, count);
}

static bool agrees_on_frame(const struct frame_rule *rule, Dwarf_Frame *frame,
                            const struct abi *abi)
{
    bool is_signal_frame;
    int return_number = dwarf_frame_info(frame, NULL, NULL, &is_signal_frame);
    Dwarf_Op *ops;
    size_t count;

    if (!rule || rule->is_signal_frame != is_signal_frame || dwarf_frame_cfa(frame, &ops, &count))
        return false;
    bool is_equal = rule->expression.ops
                        ? has_operations(rule->expression, ops, count)
                        : rule->base == ops->number && rule->offset == (int32_t)ops->number2;
    for (int number = 0; number < REGISTER_COUNT; number++) {
        int column = number == return_number && number != abi->lr ? RETURN_ADDRESS_COLUMN : number;

        /* libdw adds a rule of its own for the pc of 32-bit ARM. */
        if (abi != abi_of(ARCH_ARM) || number != ARM_PC)
            is_equal &= agrees_on_register(find_saved_register(rule, column), frame, number);
    }
    return is_equal;
}

static void compare_with_libdw(const struct module *module, void *compared_count)
{
    constexpr uint64_t stride = 13;

    /* Android 9's has two entries for some functions, and either reader may find either. */
    if (text_ends_with(module->path, "/libm.so"))
        return;
    struct module_elf opened = module_open(module);
    Dwarf_CFI *eh_frame = dwarf_getcfi_elf(opened.elf);
    Dwarf *dwarf = dwarf_begin_elf(opened.elf, DWARF_C_READ, NULL);
    struct cfi *cfi = cfi_new(module);
    Dwarf_Frame *frame;

    array_for_each (segment, module->code_segments) {
        for (uint64_t offset = 0; offset < segment->p_filesz && module->arch; offset += stride) {
            uint64_t address = segment->p_vaddr + offset;

            if (dwarf_cfi_addrframe(eh_frame, address, &frame) &&
                dwarf_cfi_addrframe(dwarf_getcfi(dwarf), address, &frame))
                continue;
            struct frame_rule *rule = cfi_rule_at(cfi, address);
            if (!agrees_on_frame(rule, frame, abi_of(module->arch)))
                cr_assert_fail("%s differs at %#llx", module->path, (unsigned long long)address);
            ++*(size_t *)compared_count;
            frame_rule_free(rule);
            free(frame);
        }
    }
    cfi_free(cfi);
    dwarf_end(dwarf);
    dwarf_cfi_end(eh_frame);
    module_close(&opened);
}

static void expect_agreement_under(const char *path)
{
    size_t compared_count = 0;

    elf_version(EV_CURRENT);
    cr_assert(!for_each_module_under(path, compare_with_libdw, &compared_count));
    cr_expect_gt(compared_count, 10000, "%s", path);
}

Test(cfi, agrees_with_libdw_on_glibc)
{
    expect_agreement_under("/lib/" MULTIARCH_64 "/libc.so.6");
    expect_agreement_under("/lib32/libc.so.6");
}

Test(cfi, agrees_with_libdw_on_androids_files)
{
    const char *directory = getenv("ANDROID_SYSTEM");

    if (!directory || !*directory)
        cr_skip_test("ANDROID_SYSTEM is not set");
    expect_agreement_under(directory);
}

static void append_word(uint8_t **bytes, uint32_t word)
{
    memcpy(arraddnptr(*bytes, sizeof(word)), &word, sizeof(word));
}

/* An ARM module whose .debug_frame describes its one function by these instructions. */
static struct module *create_arm_module(struct test_elf file, const void *instructions, size_t size)
{
    /* Version 1, no augmentation, factors 1 and -4, the return address in lr, and the CFA at sp. */
    static const uint8_t cie[] = {1, 0, 1, 0x7c, 14, DW_CFA_def_cfa, 13, 0};
    static const uint8_t code[CODE_SIZE];
    uint8_t *table = NULL;

    append_word(&table, sizeof(uint32_t) + sizeof(cie));
    append_word(&table, UINT32_MAX);
    array_append(table, cie, sizeof(cie));
    append_word(&table, (uint32_t)(3 * sizeof(uint32_t) + size));
    append_word(&table, 0);
    append_word(&table, CODE_ADDRESS);
    append_word(&table, CODE_SIZE);
    array_append(table, instructions, size);
    file.machine = EM_ARM;
    file.sections[0] = (struct test_section){".text", CODE_ADDRESS, code, CODE_SIZE, PT_LOAD};
    file.sections[1] = (struct test_section){".debug_frame", 0, table, arrlenu(table), 0};
    struct module *module = create_test_module(&file);
    arrfree(table);
    return module;
}

static struct frame_rule *compute_rule(struct test_elf file, const void *instructions, size_t size)
{
    struct module *module = create_arm_module(file, instructions, size);
    struct frame_rule *rule = find_frame_rule(module, CODE_ADDRESS + 4, false);

    module_free(module);
    return rule;
}

static uint64_t get_peak_resident_bytes(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return (uint64_t)usage.ru_maxrss * KIB;
}

Test(cfi, a_wild_register_number_costs_no_memory)
{
    static const uint8_t opcodes[] = {
        DW_CFA_offset_extended,
        DW_CFA_offset_extended_sf,
        DW_CFA_restore_extended,
        DW_CFA_undefined,
        DW_CFA_same_value,
        DW_CFA_register,
        DW_CFA_val_offset,
        DW_CFA_val_offset_sf,
        DW_CFA_expression,
        DW_CFA_val_expression,
        DW_CFA_GNU_negative_offset_extended,
    };
    uint64_t peak_before = get_peak_resident_bytes();

    for (size_t i = 0; i < COUNT_OF(opcodes); i++) {
        /* Register 2^26, then a 0 that is either the second operand or DW_CFA_nop. */
        uint8_t instructions[] = {opcodes[i], 0x80, 0x80, 0x80, 0x20, 0, DW_CFA_def_cfa_offset, 8};
        struct frame_rule *rule =
            compute_rule((struct test_elf){0}, instructions, sizeof(instructions));

        cr_expect(rule && rule->offset == 8 && !rule->saved_count, "opcode %#x", opcodes[i]);
        frame_rule_free(rule);
    }
    cr_expect_lt(get_peak_resident_bytes() - peak_before, 16 * MIB);
}

Test(cfi, damaged_instructions_give_no_rule)
{
    static const struct {
        uint8_t bytes[4];
        size_t size;
    } cases[] = {
        {{DW_CFA_def_cfa, 0xff, 0x7f, 0}, 4}, {{DW_CFA_restore_state}, 1},
        {{DW_CFA_expression, 4, 100}, 3},     {{DW_CFA_def_cfa_offset, 0x80}, 2},
        {{DW_CFA_high_user, 0}, 2},
    };
    uint8_t *remembered_states = memset(must_calloc(MIB, 1), DW_CFA_remember_state, MIB);

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_null(compute_rule((struct test_elf){0}, cases[i].bytes, cases[i].size), "%zu", i);
    cr_expect_null(compute_rule((struct test_elf){0}, remembered_states, MIB));
    free(remembered_states);
}

Test(cfi, entry_points_and_bionics_start_functions_are_outermost_whatever_their_tables_say)
{
    static const struct {
        struct test_elf file;
        bool is_outermost;
    } cases[] = {
        {{"linker", .entry = CODE_ADDRESS, .symbols = {{.name = "rtld_db_dlactivity"}}}, true},
        {{"program", .entry = CODE_ADDRESS, .type = ET_EXEC}, true},
        {{"library", .entry = CODE_ADDRESS}, false},
        {{"libc.so", .symbols = {{"__start_thread", CODE_ADDRESS, CODE_SIZE, false}}}, true},
        {{"libc.so", .symbols = {{"__libc_init", CODE_ADDRESS, CODE_SIZE, false}}}, true},
        {{"libc.so", .symbols = {{"qsort", CODE_ADDRESS, CODE_SIZE, false}}}, false},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct frame_rule *rule = compute_rule(cases[i].file, (uint8_t[]){DW_CFA_nop}, 1);

        cr_assert(rule);
        cr_expect_eq(rule->is_outermost, cases[i].is_outermost, "%s", cases[i].file.path);
        frame_rule_free(rule);
    }
}

/* Takes `module` over. */
static struct backtrace unwind_in_module(struct module *module, struct unwind_job *job)
{
    struct stack_table *stacks = stack_table_new(100);
    struct unwinder *unwinder = unwinder_new(stacks);
    struct code_map code = {0};
    struct backtrace backtrace;

    code_map_add(&code, (struct code_range){.start = CODE_ADDRESS,
                                            .end = CODE_ADDRESS + CODE_SIZE,
                                            .module = module});
    job->registers.arch = module->arch;
    job->registers.value[abi_of(module->arch)->sp] = STACK_ADDRESS;
    unwind(unwinder, &code, job, &backtrace);
    code_map_clear(&code);
    unwinder_free(unwinder);
    stack_table_free(stacks);
    module_free(module);
    return backtrace;
}

Test(cfi, a_null_return_address_ends_a_stack_unless_its_page_was_not_copied)
{
    /* A frame of 4,096 bytes, with lr in its last word. */
    static const uint8_t instructions[] = {DW_CFA_def_cfa_offset, 0x80, 0x20, DW_CFA_offset | 14,
                                           1};

    for (uint32_t is_copied = 0; is_copied < 2; is_copied++) {
        uint32_t stack[2048] = {[1023] = CODE_ADDRESS + 8, [2046] = is_copied};
        struct unwind_job job = {
            .registers.pc = CODE_ADDRESS + 4,
            .stack = {STACK_ADDRESS, sizeof(stack), (const uint8_t *)stack, false},
            .max_depth = MAX_FRAMES,
        };
        struct module *module =
            create_arm_module((struct test_elf){0}, instructions, sizeof(instructions));
        struct backtrace backtrace = unwind_in_module(module, &job);

        cr_expect_eq(backtrace.depth, 2);
        cr_expect_eq(backtrace.complete, is_copied);
    }
}

Test(cfi, an_arm64_signal_frame_leads_to_the_interrupted_pc_without_a_table)
{
    /* nop; mov x8, #139; svc #0 */
    static const uint32_t code[] = {0xd503201f, 0xd2801168, 0xd4000001};
    struct test_elf vdso = {"[vdso]", EM_AARCH64,
                            .sections = {{".text", CODE_ADDRESS, code, sizeof(code), PT_LOAD}}};
    /* In the kernel's struct rt_sigframe x0 is word 39. It is followed by x1 to x30, sp and pc. */
    uint64_t stack[72] = {[39 + 29] = 29, [39 + 30] = 30, [39 + 31] = 0x5000, [39 + 32] = 0x6000};
    struct stack_copy copy = {STACK_ADDRESS, sizeof(stack), (const uint8_t *)stack, false};
    struct registers registers = {.arch = ARCH_ARM64, .value[31] = STACK_ADDRESS};
    struct module *module = create_test_module(&vdso);
    struct frame_rule *rule = find_frame_rule(module, CODE_ADDRESS + 3, false);

    cr_assert(rule && rule->is_signal_frame);
    cr_assert(frame_rule_step(rule, &registers, &copy));
    cr_expect_eq(registers.pc, 0x6000);
    cr_expect_eq(registers.value[31], 0x5000);
    cr_expect_eq(registers.value[30], 30);
    cr_expect_eq(registers.value[29], 29);
    frame_rule_free(rule);
    module_free(module);
}
