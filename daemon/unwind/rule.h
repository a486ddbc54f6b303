/* How to get from the registers at one pc to those of the caller. Any source of unwind
 * information produces these, and the unwinder knows nothing else. */
#pragma once

#include <elfutils/libdw.h>
#include <string.h>

#include "base/arch.h"

/* Stands for the return address where it is not one of the machine's registers. */
#define RETURN_ADDRESS_COLUMN REGISTER_COUNT

struct expression {
    Dwarf_Op *ops;
    size_t count;
};

struct saved_register {
    uint8_t column;
    int32_t offset; /* from the caller's sp, unless there is an expression */
    struct expression expression;
};

/* Registers that are not listed keep their values. */
struct frame_rule {
    uint8_t base; /* the caller's sp is this register plus `offset`, or else the expression */
    int32_t offset;
    struct expression expression;
    struct expression dex_pc; /* in an interpreter's frame; it is one of those in `saved` */
    bool is_outermost;
    bool is_signal_frame;
    bool is_inferred; /* from the code, so where it leads must be checked */
    uint8_t saved_count;
    struct saved_register saved[];
};

/* Nearly every rule needs only sp and fp to find the caller. Stepping by this extract, which
 * restores nothing else, is several times as fast. */
struct quick_rule {
    int32_t offset;
    int16_t return_offset; /* from the caller's sp; 0 if it is still in its register */
    int16_t fp_offset;     /* likewise */
    bool from_fp;
    bool usable;
};

struct stack_copy {
    uint64_t address;
    uint64_t size;
    const uint8_t *bytes;
    bool overrun; /* a read went beyond its end */
};

static inline bool stack_copy_read(struct stack_copy *stack, uint64_t address, unsigned size,
                                   uint64_t *word)
{
    uint64_t at = address - stack->address;

    if (at >= stack->size || stack->size - at < size) {
        stack->overrun |= address >= stack->address;
        return false;
    }
    *word = 0;
    /* With a constant size it is a single load. */
    if (size == 8)
        memcpy(word, stack->bytes + at, 8);
    else if (size == 4)
        memcpy(word, stack->bytes + at, 4);
    else
        memcpy(word, stack->bytes + at, size);
    return true;
}

struct quick_rule frame_rule_quick(const struct frame_rule *rule, const struct abi *abi);

/* Replaces the registers with the caller's. Returns false if the rule needs what is not there. */
bool frame_rule_step(const struct frame_rule *rule, struct registers *registers,
                     struct stack_copy *stack);

/* A rule that has room for every register, for the caller to fill in. */
struct frame_rule *frame_rule_new(void);
/* Gives back the room that was not used. */
struct frame_rule *frame_rule_shrink(struct frame_rule *rule);
void frame_rule_free(struct frame_rule *rule);
