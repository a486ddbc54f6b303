/* Numbers the frames and stacks as they are shown, for the formats that refer to them by number. */
#pragma once

#include "base/hot_table.h"
#include "model/frame_memo.h"

/* Element 0 of each array is a blank, and a caller comes before its callees. */
struct call_tree {
    struct tree_frame {
        struct shown_frame shown;
        uint32_t module; /* 0 if no file holds it */
        uint32_t name;   /* these two in `texts`; 0 for no file */
        uint32_t file;
    } *frames;
    struct tree_node {
        uint32_t caller;
        uint32_t frame;
    } *nodes;
    const struct model_module **modules;
    /* Valid UTF-8. The first is empty. */
    struct tree_text {
        char *key;
    } *texts;

    struct {
        struct tree_frame_key {
            uint64_t address, module, function;
        } key;
        uint32_t value;
    } *frame_ids;
    struct {
        const struct model_module *key;
        uint32_t value;
    } *module_ids;
    struct {
        const char *key;
        uint32_t value;
    } *text_ids;
    struct hot_table node_ids;
    struct frame_memo memo;
    uint32_t *last_path; /* nodes, outermost first: the next stack mostly begins the same */
};

void call_tree_init(struct call_tree *tree);
void call_tree_clear(struct call_tree *tree);
uint32_t call_tree_text(struct call_tree *tree, const char *text);
/* Each returns the node of the innermost frame. Stacks that read the same get the same one. */
uint32_t call_tree_add(struct call_tree *tree, const struct model *model, uint32_t stack,
                       enum row row, enum kind kind);
/* A frame that is no code. `variant` tells apart those of one name. */
uint32_t call_tree_add_label(struct call_tree *tree, uint32_t caller, const char *label,
                             uint64_t variant);
