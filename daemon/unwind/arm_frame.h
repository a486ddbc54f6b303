/* A 32-bit ARM frame while it is being taken down, in terms of the registers before that. */
#pragma once

#include "unwind/rule.h"

enum {
    ARM_SP = 13,
    ARM_LR = 14,
    ARM_PC = 15,
};

#define ARM_REGISTERS 16
/* As a base. */
#define ARM_CONSTANT ARM_REGISTERS

/* A register's first value plus an offset. With NO_REGISTER as its base it is unknown. */
struct arm_value {
    uint8_t base;
    uint32_t offset;
};

#define ARM_UNKNOWN ((struct arm_value){NO_REGISTER, 0})

struct arm_frame {
    struct arm_value values[ARM_REGISTERS];
    struct arm_value popped_from[ARM_REGISTERS];
    uint32_t popped; /* a bit for each register */
};

struct arm_frame arm_frame_begin(void);
/* `registers` has a bit for each. */
void arm_frame_pop(struct arm_frame *frame, uint32_t registers);
/* For the caller to free; NULL if the caller's sp or the return address is unknown. */
struct frame_rule *arm_frame_rule(const struct arm_frame *frame);
