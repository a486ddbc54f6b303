#include "unwind/arm_frame.h"

struct arm_frame arm_frame_begin(void)
{
    struct arm_frame frame = {0};

    for (uint8_t i = 0; i < ARM_REGISTERS; i++)
        frame.values[i].base = i;
    return frame;
}

void arm_frame_pop(struct arm_frame *frame, uint32_t registers)
{
    struct arm_value sp = frame->values[ARM_SP];

    for (uint8_t i = 0; i < ARM_REGISTERS; i++) {
        if (!(registers >> i & 1))
            continue;
        frame->values[i] = ARM_UNKNOWN;
        frame->popped_from[i] = sp;
        frame->popped |= 1U << i;
        sp.offset += sizeof(uint32_t);
    }
    frame->values[ARM_SP] = sp;
}

struct frame_rule *arm_frame_rule(const struct arm_frame *frame)
{
    struct arm_value sp = frame->values[ARM_SP];
    uint8_t returns_by = frame->popped >> ARM_PC & 1 ? ARM_PC : ARM_LR;

    if (sp.base >= ARM_REGISTERS ||
        (frame->popped >> returns_by & 1 && frame->popped_from[returns_by].base != sp.base))
        return NULL;
    struct frame_rule *rule = frame_rule_new();

    rule->base = sp.base;
    rule->offset = (int32_t)sp.offset;
    for (uint8_t i = 0; i < ARM_REGISTERS; i++) {
        if (frame->popped >> i & 1 && frame->popped_from[i].base == sp.base)
            rule->saved[rule->saved_count++] = (struct saved_register){
                .column = i == ARM_PC ? RETURN_ADDRESS_COLUMN : i,
                .offset = (int32_t)(frame->popped_from[i].offset - sp.offset)};
    }
    /* Only a signal's frame holds both. The status, which tells Thumb from ARM, follows them. */
    rule->is_signal_frame = frame->popped >> ARM_SP & 1 && returns_by == ARM_PC;
    if (rule->is_signal_frame)
        rule->saved[rule->saved_count++] = (struct saved_register){
            .column = ARM_STATUS,
            .offset = (int32_t)(frame->popped_from[ARM_PC].offset + sizeof(uint32_t) - sp.offset)};
    return frame_rule_shrink(rule);
}
