#include "unwind/rule.h"

#include "base/containers.h"
#include "unwind/expression.h"

static size_t rule_size(size_t saved_count)
{
    return sizeof(struct frame_rule) + saved_count * sizeof(struct saved_register);
}

struct frame_rule *frame_rule_new(void)
{
    return must_calloc(1, rule_size(RETURN_ADDRESS_COLUMN + 1));
}

struct frame_rule *frame_rule_shrink(struct frame_rule *rule)
{
    return must_realloc(rule, rule_size(rule->saved_count));
}

void frame_rule_free(struct frame_rule *rule)
{
    if (!rule)
        return;
    for (size_t i = 0; i < rule->saved_count; i++)
        free(rule->saved[i].expression.ops);
    free(rule->expression.ops);
    free(rule);
}

struct quick_rule frame_rule_quick(const struct frame_rule *rule, const struct abi *abi)
{
    if (!rule || rule->expression.ops || rule->dex_pc.ops || rule->is_outermost ||
        rule->is_signal_frame)
        return (struct quick_rule){0};
    struct quick_rule quick = {
        .offset = rule->offset,
        .from_fp = rule->base == abi->fp,
        .usable = rule->base == abi->fp || rule->base == abi->sp,
    };
    for (size_t i = 0; i < rule->saved_count; i++) {
        const struct saved_register *saved = &rule->saved[i];
        bool is_return = saved->column == RETURN_ADDRESS_COLUMN || saved->column == abi->lr;

        if (!is_return && saved->column != abi->fp && saved->column != abi->sp)
            continue;
        quick.usable &= !saved->expression.ops && saved->column != abi->sp && saved->offset < 0 &&
                        saved->offset >= INT16_MIN;
        *(is_return ? &quick.return_offset : &quick.fp_offset) = (int16_t)saved->offset;
    }
    quick.usable &= quick.return_offset || abi->lr != NO_REGISTER;
    return quick;
}

bool frame_rule_step(const struct frame_rule *rule, struct registers *registers,
                     struct stack_copy *stack)
{
    const struct abi *abi = abi_of(registers->arch);
    uint64_t caller_sp = (registers->value[rule->base] + (uint64_t)rule->offset) & abi->word_mask;
    uint64_t values[RETURN_ADDRESS_COLUMN + 1];

    if (rule->expression.ops &&
        !expression_evaluate(rule->expression, registers, stack, 0, &caller_sp))
        return false;
    for (size_t i = 0; i < rule->saved_count; i++) {
        const struct saved_register *saved = &rule->saved[i];
        uint64_t address = caller_sp + (uint64_t)saved->offset;

        if (saved->expression.ops
                ? expression_locate(saved->expression, registers, stack, caller_sp, &values[i])
                : stack_copy_read(stack, address, abi->word_size, &values[i]))
            continue;
        if (saved->column == RETURN_ADDRESS_COLUMN || stack->overrun)
            return false;
        /* In an epilogue a slot lies below sp, and its register has been restored already. */
        values[i] = registers->value[saved->column];
    }

    uint64_t return_address = 0;
    registers->value[abi->sp] = caller_sp;
    for (size_t i = 0; i < rule->saved_count; i++) {
        if (rule->saved[i].column == RETURN_ADDRESS_COLUMN)
            return_address = values[i];
        else
            registers->value[rule->saved[i].column] = values[i];
    }
    registers->pc =
        return_address || abi->lr == NO_REGISTER ? return_address : registers->value[abi->lr];
    return true;
}
