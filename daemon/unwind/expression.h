/* Decodes and evaluates the DWARF expressions that unwind tables use. */
#pragma once

#include "base/byte_reader.h"
#include "unwind/rule.h"

void expression_append(struct expression *expression, Dwarf_Op op);
/* Appends at least one operation. What is damaged, too long or not supported becomes an operation
 * that fails when it is evaluated. */
void expression_decode(struct expression *expression, struct byte_reader reader);

/* The value that the expression computes. */
bool expression_evaluate(struct expression expression, const struct registers *registers,
                         struct stack_copy *stack, uint64_t caller_sp, uint64_t *result);
/* What is at the location that the expression describes: memory, a register or a plain value. */
bool expression_locate(struct expression expression, const struct registers *registers,
                       struct stack_copy *stack, uint64_t caller_sp, uint64_t *result);
