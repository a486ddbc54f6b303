/* A stack in JSON: three arrays that run side by side, so that `frames` can stay a list of names.
 */
#pragma once

#include "model/frame_memo.h"
#include "view/json.h"

json_t *json_with_stack(json_t *object, const struct model *model, uint64_t stack, enum kind kind);

/* It encodes each frame once, which over a browser's stacks is ten times as fast. All zeroes is a
 * new one. */
struct stack_printer {
    struct frame_memo memo;
    char **encoded;
    char *line;
};

/* The same members as json_with_stack() adds, each after a comma. */
void json_print_stack(FILE *out, struct stack_printer *printer, const struct model *model,
                      uint32_t stack, enum kind kind);
void stack_printer_clear(struct stack_printer *printer);
