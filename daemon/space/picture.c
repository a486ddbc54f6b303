#include "space/picture.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/units.h"

/* No gap is drawn longer than all the mappings together, divided by this. */
#define LEAST_SQUEEZE 32

struct canvas {
    char *cells;
    size_t drawn;
    uint64_t cell_size;
    uint64_t filled;   /* of the cell being drawn */
    uint64_t ink[128]; /* how much of it each letter has */
};

static void finish_cell(struct canvas *canvas)
{
    uint64_t free_bytes = canvas->ink[PICTURE_FREE] + canvas->ink[PICTURE_SQUEEZED];
    int best = 'A';

    for (int letter = 'A'; letter <= 'z'; letter++)
        best = canvas->ink[letter] > canvas->ink[best] ? letter : best;
    if (free_bytes == canvas->filled)
        best = canvas->ink[PICTURE_SQUEEZED] ? PICTURE_SQUEEZED : PICTURE_FREE;
    else if (free_bytes > canvas->filled / 2)
        best = PICTURE_SPECKLED;
    if (canvas->drawn < PICTURE_CELLS)
        canvas->cells[canvas->drawn++] = (char)best;
    memset(canvas->ink, 0, sizeof(canvas->ink));
    canvas->filled = 0;
}

static void paint(struct canvas *canvas, int letter, uint64_t size)
{
    while (size && canvas->drawn < PICTURE_CELLS) {
        uint64_t part = MIN(size, canvas->cell_size - canvas->filled);

        canvas->ink[letter] += part;
        canvas->filled += part;
        size -= part;
        if (canvas->filled == canvas->cell_size)
            finish_cell(canvas);
    }
}

/* Paints, or with no canvas only measures. Returns the length of the drawing. */
static uint64_t lay_out(struct canvas *canvas, const struct span *spans, uint64_t top,
                        uint64_t longest_gap)
{
    uint64_t at = 0, length = 0;

    for (ptrdiff_t i = 0; i <= arrlen(spans); i++) {
        struct span span = i < arrlen(spans)
                               ? spans[i]
                               : (struct span){.start = MAX(top, at), .end = MAX(top, at)};
        uint64_t gap = span.start - at;
        int letter = (unsigned char)REGION_LETTERS[span.region];

        length += MIN(gap, longest_gap) + span.end - span.start;
        at = span.end;
        if (canvas) {
            paint(canvas, gap > longest_gap ? PICTURE_SQUEEZED : PICTURE_FREE,
                  MIN(gap, longest_gap));
            paint(canvas, span.protection ? letter : tolower(letter), span.end - span.start);
        }
    }
    return length;
}

void picture_draw(char cells[PICTURE_CELLS + 1], const struct span *spans, uint64_t top)
{
    struct canvas canvas = {.cells = cells, .cell_size = 4 * GIB / PICTURE_CELLS};
    uint64_t longest_gap = UINT64_MAX;

    if (top > 4 * GIB) {
        uint64_t used = lay_out(NULL, spans, top, 0);

        longest_gap = used / LEAST_SQUEEZE;
        canvas.cell_size = lay_out(NULL, spans, top, longest_gap) / PICTURE_CELLS + 1;
    }
    lay_out(&canvas, spans, top, longest_gap);
    if (canvas.filled)
        finish_cell(&canvas);
    cells[canvas.drawn] = '\0';
}
