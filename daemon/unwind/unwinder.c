#include "unwind/unwinder.h"

#include "base/containers.h"
#include "trace/record.h"
#include "unwind/expression.h"
#include "unwind/java_code.h"
#include "unwind/sources.h"

/* In a pc of 32-bit ARM, where the low bit is needed to tell a return address. */
#define THUMB_MARK (1ULL << 32)
/* Pointer authentication signs the bits above the address, of which arm64 kernels use 48 or 39. */
#define ADDRESS_BITS_48 ((1ULL << 48) - 1)
#define ADDRESS_BITS_39 ((1ULL << 39) - 1)
constexpr uint64_t STACK_CHUNK_SIZE = 4096;

struct unwinder {
    struct stack_table *stacks;
    struct frame_rule **rules; /* by frame; NULL where no table has one */
};

struct unwinder *unwinder_new(struct stack_table *stacks)
{
    struct unwinder *unwinder = NEW(struct unwinder);

    unwinder->stacks = stacks;
    arrput(unwinder->rules, NULL);
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    array_for_each (rule, unwinder->rules)
        frame_rule_free(*rule);

    arrfree(unwinder->rules);

    free(unwinder);
}

static bool fill_cache(struct unwinder *unwinder, const struct code_map *code,
                       struct cached_pc *cached, uint64_t pc, const struct abi *abi)
{
    bool is_thumb = abi == abi_of(ARCH_ARM) && pc & THUMB_MARK;
    uint64_t address = pc & abi->word_mask;
    const struct code_range *range = code_map_find(code, address);
    uint32_t frame =
        range ? stack_table_add_frame(unwinder->stacks, range->module, address - range->bias)
              : FRAME_CUT;

    if (frame == FRAME_CUT)
        return false;
    if (frame == arrlenu(unwinder->rules))
        arrput(unwinder->rules, find_frame_rule(range->module, address - range->bias, is_thumb));
    *cached = (struct cached_pc){pc, frame, frame_rule_quick(unwinder->rules[frame], abi)};
    return true;
}

/* NULL where there is no code. */
static inline const struct cached_pc *look_up(struct unwinder *unwinder, struct code_map *code,
                                              uint64_t pc, const struct abi *abi)
{
    struct cached_pc *cached =
        &code->cache[(pc ^ pc >> PC_CACHE_BITS) & ((1U << code->cache_bits) - 1)];

    return (cached->pc == pc && cached->frame) || fill_cache(unwinder, code, cached, pc, abi)
               ? cached
               : NULL;
}

/* For code with no unwind table, such as a JIT's. The caller checks that it led to code. */
static bool step_by_frame_pointer(struct registers *registers, struct stack_copy *stack)
{
    const struct abi *abi = abi_of(registers->arch);
    uint64_t record = registers->value[abi->fp];
    bool was_overrun = stack->overrun;
    bool found = registers->arch != ARCH_ARM && record >= registers->value[abi->sp] &&
                 stack_copy_read(stack, record, abi->word_size, &registers->value[abi->fp]) &&
                 stack_copy_read(stack, record + abi->word_size, abi->word_size, &registers->pc);

    /* A register that was no frame pointer says nothing about the size of the copy. */
    stack->overrun = was_overrun;
    registers->value[abi->sp] = record + 2ULL * abi->word_size;
    return found;
}

static uint64_t true_return_address(const struct unwind_job *job, const struct code_map *code,
                                    struct return_point point)
{
    if (job->registers.arch == ARCH_ARM)
        return point.address & 1 ? (point.address - 1) | THUMB_MARK : point.address;
    if (job->registers.arch == ARCH_ARM64) {
        point.address &= ADDRESS_BITS_48;
        if (!code_map_find(code, point.address))
            point.address &= ADDRESS_BITS_39;
    }
    for (size_t i = 0; i < job->hidden_count; i++) {
        if (job->hidden_returns[i].sp == point.sp && !code_map_find(code, point.address))
            return job->hidden_returns[i].address;
    }
    return point.address;
}

static bool step(const struct frame_rule *rule, struct unwind_job *job, bool is_first)
{
    if (rule)
        return frame_rule_step(rule, &job->registers, &job->stack);
    if (!is_first || !job->first_return.sp)
        return step_by_frame_pointer(&job->registers, &job->stack);
    job->registers.pc = job->first_return.address;
    job->registers.value[abi_of(job->registers.arch)->sp] = job->first_return.sp;
    return true;
}

/* BPF copies a stack in chunks, and leaves zeroes for a chunk that is swapped out. */
static bool is_chunk_copied(const struct stack_copy *stack, uint64_t address)
{
    uint64_t start = (address - stack->address) & -STACK_CHUNK_SIZE;

    for (uint64_t at = start; at < stack->size && at - start < STACK_CHUNK_SIZE; at++) {
        if (stack->bytes[at])
            return true;
    }
    return false;
}

/* bionic enters a program and a thread with a return address of 0, and .ARM.exidx has no other way
 * to mark the first frame. `job` has just been stepped by `rule`. */
static bool has_reached_null_return(const struct frame_rule *rule, const struct unwind_job *job)
{
    const struct abi *abi = abi_of(job->registers.arch);

    if (job->registers.pc || !rule || rule->is_signal_frame)
        return false;
    for (size_t i = 0; i < rule->saved_count; i++) {
        const struct saved_register *saved = &rule->saved[i];
        uint64_t slot = job->registers.value[abi->sp] + (uint64_t)saved->offset;

        if (saved->column == RETURN_ADDRESS_COLUMN || saved->column == abi->lr)
            return !rule->is_inferred && !saved->expression.ops &&
                   is_chunk_copied(&job->stack, slot);
    }
    return false;
}

/* The common case: plain frames all the way to the first. Returns false for any other, and leaves
 * the job as it was. */
static bool unwind_quickly(struct unwinder *unwinder, struct code_map *code, struct unwind_job *job,
                           struct backtrace *backtrace)
{
    struct registers *registers = &job->registers;
    const struct abi *abi = abi_of(registers->arch);
    const unsigned word = abi->word_size;
    const bool is_signed = registers->arch == ARCH_ARM64;
    struct stack_copy stack = job->stack;
    uint64_t pc = registers->pc, sp = registers->value[abi->sp], fp = registers->value[abi->fp];
    uint32_t depth = 0;

    while (depth < job->max_depth) {
        const struct cached_pc *cached = look_up(unwinder, code, pc - (depth > 0), abi);
        if (!cached)
            return false;
        struct quick_rule rule = cached->quick;

        backtrace->frames[depth] = cached->frame;
        if (!rule.usable) {
            const struct frame_rule *full = unwinder->rules[cached->frame];

            backtrace->complete = full && full->is_outermost;
            backtrace->returns[depth++] = (struct return_point){0};
            break;
        }
        uint64_t caller_sp = (rule.from_fp ? fp : sp) + (uint64_t)rule.offset;
        if (!rule.return_offset && !depth)
            pc = registers->value[abi->lr];
        else if (!rule.return_offset || caller_sp <= sp ||
                 !stack_copy_read(&stack, caller_sp + (uint64_t)rule.return_offset, word, &pc))
            return false;
        if (rule.fp_offset &&
            !stack_copy_read(&stack, caller_sp + (uint64_t)rule.fp_offset, word, &fp))
            return false;
        sp = caller_sp;
        if (is_signed || job->hidden_count)
            pc = true_return_address(job, code, (struct return_point){sp, pc});
        backtrace->returns[depth++] = (struct return_point){sp, pc};
    }
    if (!backtrace->complete && backtrace->returns[depth - 1].sp != sp)
        return false;
    backtrace->depth = depth;
    registers->value[abi->sp] = sp;
    return true;
}

/* Without a frame in its place, a method's allocations would be charged to its caller. */
static uint32_t add_unknown_java_frame(struct unwinder *unwinder)
{
    uint32_t frame = stack_table_add_frame(unwinder->stacks, java_code_get_unknown_dex(), 0);

    if (frame == arrlenu(unwinder->rules))
        arrput(unwinder->rules, NULL);
    return frame;
}

/* The method that an interpreter's frame is running. */
static void add_java_frame(struct unwinder *unwinder, struct code_map *code, struct unwind_job *job,
                           const struct frame_rule *rule, struct backtrace *backtrace)
{
    const struct cached_pc *cached = NULL;
    uint64_t dex_pc = 0;

    if (expression_locate(rule->dex_pc, &job->registers, &job->stack, 0, &dex_pc))
        cached = look_up(unwinder, code, dex_pc, abi_of(job->registers.arch));
    job->met_unknown_code |= !cached;
    uint32_t frame = cached ? cached->frame : FRAME_CUT;
    if (!cached && dex_pc)
        frame = add_unknown_java_frame(unwinder);
    if (frame == FRAME_CUT)
        return;
    backtrace->frames[backtrace->depth] = frame;
    backtrace->returns[backtrace->depth++] = (struct return_point){0};
}

void unwind(struct unwinder *unwinder, struct code_map *code, struct unwind_job *job,
            struct backtrace *backtrace)
{
    struct registers *registers = &job->registers;
    const struct abi *abi = abi_of(registers->arch);
    const uint64_t *sp = &registers->value[abi->sp];
    bool pc_is_exact = true, was_inferred = false;

    if (!code->cache) {
        code->cache_bits = code->is_seldom_unwound ? SMALL_PC_CACHE_BITS : PC_CACHE_BITS;
        code->cache = must_calloc(1U << code->cache_bits, sizeof(*code->cache));
    }
    backtrace->depth = 0;
    backtrace->complete = false;
    /* Thumb code has a frame pointer of its own, which the quick rules do not restore. */
    if (registers->arch != ARCH_ARM && unwind_quickly(unwinder, code, job, backtrace))
        return;
    while (backtrace->depth < job->max_depth) {
        if (pc_is_exact && registers->arch == ARCH_ARM &&
            registers->value[ARM_STATUS] & ARM_STATUS_THUMB)
            registers->pc |= THUMB_MARK;
        /* A return address may lie in the next line, or after a noreturn call the next function. */
        const struct cached_pc *cached = look_up(unwinder, code, registers->pc - !pc_is_exact, abi);
        job->met_unknown_code |= !cached || !unwinder->rules[cached->frame];
        if (!cached || (was_inferred && !unwinder->rules[cached->frame]))
            return;
        uint32_t frame = cached->frame;
        const struct frame_rule *rule = unwinder->rules[frame];
        if (rule && rule->dex_pc.ops && backtrace->depth + 1 < job->max_depth)
            add_java_frame(unwinder, code, job, rule, backtrace);
        struct return_point *returns_to = &backtrace->returns[backtrace->depth];
        uint64_t callee_sp = *sp;

        backtrace->frames[backtrace->depth++] = frame;
        *returns_to = (struct return_point){0};
        backtrace->complete = rule && rule->is_outermost;
        if (backtrace->complete || !step(rule, job, backtrace->depth == 1))
            return;
        backtrace->complete = has_reached_null_return(rule, job);
        if (backtrace->complete)
            return;
        /* Only a leaf may have no frame, and only a signal may change stacks. */
        bool is_signal_frame = rule && rule->is_signal_frame;
        if (!is_signal_frame && (*sp < callee_sp || (*sp == callee_sp && !pc_is_exact)))
            return;
        pc_is_exact = is_signal_frame;
        was_inferred = rule && rule->is_inferred;
        registers->pc = true_return_address(job, code, (struct return_point){*sp, registers->pc});
        *returns_to = (struct return_point){*sp, registers->pc};
    }
}
