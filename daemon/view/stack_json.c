#include "view/stack_json.h"

#include <inttypes.h>

#include "base/containers.h"
#include "base/text.h"

enum column {
    NAMES,
    SOURCES,
    ADDRESSES,
    COLUMNS
};

static const char *const keys[COLUMNS] = {"frames", "sources", "addresses"};

static json_t *cell_of(const struct shown_frame *frame, enum column column)
{
    if (column == NAMES)
        return json_text_owned(shown_frame_name(frame));
    if (column == SOURCES)
        return json_text_owned(frame->file ? must_format("%s:%" PRIu64, frame->file, frame->line)
                                           : NULL);
    return json_text_owned(frame->library ? shown_frame_address(frame) : NULL);
}

json_t *json_with_stack(json_t *object, const struct model *model, uint64_t stack, enum kind kind)
{
    struct shown_frame *frames = model_frames(model, (uint32_t)stack, kind);

    for (enum column column = 0; column < COLUMNS; column++) {
        json_t *cells = json_array();

        array_for_each (frame, frames)
            json_array_append_new(cells, cell_of(frame, column));
        json_object_set_new(object, keys[column], cells);
    }
    arrfree(frames);
    json_object_set_new(object, "truncated",
                        json_boolean(model_stack_is_cut(model, (uint32_t)stack)));
    return object;
}

static const char *encoded_cell(struct stack_printer *printer, const struct model *model,
                                const struct shown_frame *frame, enum column column)
{
    uint32_t *end = frame_memo_of(&printer->memo, model, frame);

    if (!*end) {
        for (enum column each = 0; each < COLUMNS; each++)
            arrput(printer->encoded, json_line(cell_of(frame, each)));
        *end = (uint32_t)arrlenu(printer->encoded);
    }
    return printer->encoded[*end - COLUMNS + column];
}

void json_print_stack(FILE *out, struct stack_printer *printer, const struct model *model,
                      uint32_t stack, enum kind kind)
{
    struct shown_frame *frames = model_frames(model, stack, kind);

    for (enum column column = 0; column < COLUMNS; column++) {
        array_clear(printer->line);
        array_for_each (frame, frames) {
            const char *cell = encoded_cell(printer, model, frame, column);

            if (frame != frames)
                array_append(printer->line, ", ", strlen(", "));
            array_append(printer->line, cell, strlen(cell));
        }
        arrput(printer->line, '\0');
        fprintf(out, ", \"%s\": [%s]", keys[column], printer->line);
    }
    arrfree(frames);
    fprintf(out, ", \"truncated\": %s", model_stack_is_cut(model, stack) ? "true" : "false");
}

void stack_printer_clear(struct stack_printer *printer)
{
    array_for_each (text, printer->encoded)
        free(*text);
    arrfree(printer->encoded);
    arrfree(printer->line);
    frame_memo_clear(&printer->memo);
}
