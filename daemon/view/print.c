#include "view/print.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/param.h>

#include "base/containers.h"
#include "base/text.h"
#include "base/units.h"
#include "model/frames.h"

#define STACK_INDENT "        "
#define WIDEST_NAME_COLUMN 44

void print_line(FILE *out, const char *format, ...)
{
    char line[8192];
    va_list args;

    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    char *safe = text_escape(line);
    fprintf(out, "%s\n", safe);
    free(safe);
}

static void print_frame(FILE *out, const struct shown_frame *frame, int width)
{
    char *name = shown_frame_name(frame);

    if (frame->file)
        print_line(out, STACK_INDENT "%-*s  %s:%" PRIu64 "%s", width, name,
                   text_base_name(frame->file), frame->line, frame->inlined ? " (inlined)" : "");
    else if (frame->function && frame->library)
        print_line(out, STACK_INDENT "%-*s  %s", width, name, frame->library);
    else
        print_line(out, STACK_INDENT "%s", name);
    free(name);
}

void print_stack(FILE *out, const struct model *model, uint64_t stack, enum kind kind,
                 size_t max_frames)
{
    struct shown_frame *frames = model_frames(model, (uint32_t)stack, kind);
    size_t count = arrlenu(frames), width = 0;
    /* A line that says "1 more" might as well be that frame. */
    size_t shown = count - 1 > max_frames ? max_frames : count;

    for (size_t i = 0; i < shown; i++)
        width = MAX(width, frames[i].function ? strlen(frames[i].function) : 0);
    for (size_t i = 0; i < shown; i++)
        print_frame(out, &frames[i], (int)MIN(width, WIDEST_NAME_COLUMN));
    if (shown < count)
        print_line(out, STACK_INDENT "... %zu more frames (--frames)%s", count - shown,
                   model_stack_is_cut(model, (uint32_t)stack) ? ", then [truncated]" : "");
    arrfree(frames);
}
