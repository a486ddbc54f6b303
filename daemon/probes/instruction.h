/* What placing a probe needs to know of one machine instruction. */
#pragma once

#include <capstone/capstone.h>

#include "base/arch.h"

#define LONGEST_INSTRUCTION 15

enum flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_BRANCH, /* to `target`, or on */
    FLOW_JUMP,   /* to `target` */
    FLOW_RETURN,
    FLOW_ELSEWHERE, /* an indirect jump, or a trap */
};

struct instruction {
    uint8_t size;
    enum flow flow;
    uint64_t target;
    bool falls_through_if_equal;
    int64_t loads_field; /* the offset, if it loads a register from an object */
    uint8_t object;      /* the register that points at it; NO_REGISTER if that is not told */
    bool refused;        /* the kernel takes no uprobe here */
    bool emulated;       /* a uprobe here needs no single step */

    /* The rest holds only if `understood`. Capstone's own lists of written registers have gaps,
     * so only instructions of known effect are ever passed over. */
    bool understood;
    uint8_t writes;       /* or NO_REGISTER */
    uint8_t copies_from;  /* set if `writes` gets this whole register's value */
    uint32_t also_writes; /* a bit for each further register */
    int32_t sp_change;
    bool touches_return_address; /* may store or sign it */
};

void describe_x86(const cs_insn *decoded, enum arch arch, struct instruction *instruction);
/* Every word has a description, but one outside the known classes is not `understood`. */
struct instruction decode_arm64(uint32_t word, uint64_t address);
