/* A stack as people read it: inlined functions spelled out, the allocator's frames and those that
 * only start a program or a thread left off, and ART's plumbing folded away. */
#pragma once

#include "model/model.h"

struct shown_frame {
    const char *function; /* NULL if it has no name */
    const char *file;     /* NULL if unknown */
    uint64_t line;
    const char *library; /* NULL for [unknown] and [truncated] */
    uint64_t address;
    uint32_t module; /* 0 if no file holds it */
    uint32_t id;     /* within its model; 0 for a label */
    bool inlined;
    bool is_java;
    bool is_runtime_stub; /* in compiled Java, but no method */
};

/* Innermost first, as an array for the caller to arrfree. The texts belong to the model. */
struct shown_frame *model_frames(const struct model *model, uint32_t stack, enum kind kind);
/* The same, or for a row the one frame that names it. */
struct shown_frame *model_frames_or_row(const struct model *model, uint32_t stack, enum row row,
                                        enum kind kind);
/* The function's name, or else library+0xoffset. For the caller to free. */
char *shown_frame_name(const struct shown_frame *frame);
char *shown_frame_address(const struct shown_frame *frame);
bool model_stack_is_cut(const struct model *model, uint32_t stack);
