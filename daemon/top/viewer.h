/* The state of the live view. viewer.c changes it, and screen.c draws it. */
#pragma once

#include "top/pages.h"
#include "top/source.h"
#include "view/table.h"

struct viewer {
    struct source *source;
    struct summary *all;
    struct summary *rows; /* filtered and sorted */
    const char *problem;  /* with the source */
    enum column sort;
    bool is_reversed;
    char filter[64];
    bool is_typing;
    bool is_paused;
    double speed; /* of a file */

    size_t cursor;
    uint64_t followed; /* the id under the cursor; 0 keeps it on the first row */
    size_t first_row;

    bool is_open;
    bool shows_help;
    struct summary opened;
    bool has_gone; /* so `story` is the last that there was of it */
    enum page page;
    const struct story *story;
    size_t first_line;

    char *message;
    uint64_t message_until_ns;
    bool quits;
};

/* Returns when the user quits, or a signal on that signalfd ends it. */
void viewer_run(struct source *source, uint64_t refresh_ns, int signals);
/* It also brings the scroll positions back within bounds. */
void screen_draw(struct viewer *viewer);
/* How many rows or lines fit. */
size_t screen_body_height(void);
/* Whether every column fits, with its full title. */
bool screen_is_wide(void);
