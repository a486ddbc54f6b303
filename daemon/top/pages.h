/* The text of what `top` shows of one process, and of its help. */
#pragma once

#include "model/story.h"

enum page {
    PAGE_SPACE,
    PAGE_HISTORY,
    PAGE_STACKS,
    PAGE_JAVA,
    PAGE_ALERTS,
    PAGE_COUNT
};

extern const char *const page_titles[PAGE_COUNT];

/* Both are for the caller to free. */
char *page_text(enum page page, const struct story *story, int width, bool has_unicode);
char *help_text(bool is_file);
