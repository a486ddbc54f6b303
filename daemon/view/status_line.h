/* A line of progress on the terminal's last row, kept apart from whatever a command prints. */
#pragma once

#include "model/model.h"

struct status_line {
    unsigned short rows; /* 0 while nothing is drawn */
};

/* The recording in one line, for the caller to free. */
char *status_describe(const struct model *model);

/* Does nothing unless standard error is a terminal that we are in the foreground of. */
void status_line_draw(struct status_line *line, const char *text);
void status_line_erase(struct status_line *line);
