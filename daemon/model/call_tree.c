#include "model/call_tree.h"

#include "base/containers.h"
#include "base/text.h"

void call_tree_init(struct call_tree *tree)
{
    *tree = (struct call_tree){0};
    arrput(tree->frames, (struct tree_frame){0});
    arrput(tree->nodes, (struct tree_node){0});
    arrput(tree->modules, NULL);
    sh_new_arena(tree->texts);
    call_tree_text(tree, "");
}

void call_tree_clear(struct call_tree *tree)
{
    arrfree(tree->frames);
    arrfree(tree->nodes);
    arrfree(tree->modules);
    shfree(tree->texts);
    hmfree(tree->frame_ids);
    hmfree(tree->module_ids);
    hmfree(tree->text_ids);
    hot_table_clear(&tree->node_ids);
    frame_memo_clear(&tree->memo);
    arrfree(tree->last_path);
}

uint32_t call_tree_text(struct call_tree *tree, const char *text)
{
    char *safe = text_escape(text);

    if (shgeti(tree->texts, safe) < 0)
        shputs(tree->texts, (struct tree_text){safe});
    uint32_t id = (uint32_t)shgeti(tree->texts, safe);
    free(safe);
    return id;
}

/* For a text that stays where it is, so that it is read only once. */
static uint32_t lasting_text(struct call_tree *tree, const char *text)
{
    uint32_t id = text ? hmget(tree->text_ids, text) : 0;

    if (text && !id) {
        id = call_tree_text(tree, text);
        hmput(tree->text_ids, text, id);
    }
    return id;
}

static uint32_t module_id(struct call_tree *tree, const struct model_module *module)
{
    uint32_t id = hmget(tree->module_ids, module);

    if (!id) {
        id = (uint32_t)arrlenu(tree->modules);
        arrput(tree->modules, module);
        hmput(tree->module_ids, module, id);
    }
    return id;
}

static uint32_t frame_id(struct call_tree *tree, const struct shown_frame *shown,
                         struct tree_frame_key key)
{
    uint32_t frame = hmget(tree->frame_ids, key);

    if (!frame) {
        char *name = key.function ? NULL : shown_frame_name(shown);

        frame = (uint32_t)arrlenu(tree->frames);
        struct tree_frame made = {*shown, (uint32_t)key.module,
                                  name ? call_tree_text(tree, name) : (uint32_t)key.function,
                                  lasting_text(tree, shown->file)};
        arrput(tree->frames, made);
        hmput(tree->frame_ids, key, frame);
        free(name);
    }
    return frame;
}

static uint32_t node_id(struct call_tree *tree, uint32_t caller, uint32_t frame)
{
    uint64_t *node = hot_table_put(&tree->node_ids, (uint64_t)caller << 32 | frame);

    if (!node)
        out_of_memory();
    if (!*node) {
        *node = arrlenu(tree->nodes);
        arrput(tree->nodes, ((struct tree_node){caller, frame}));
    }
    return (uint32_t)*node;
}

uint32_t call_tree_add_label(struct call_tree *tree, uint32_t caller, const char *label,
                             uint64_t variant)
{
    return node_id(tree, caller,
                   frame_id(tree, &(struct shown_frame){.function = "", .address = variant},
                            (struct tree_frame_key){variant, 0, call_tree_text(tree, label)}));
}

uint32_t call_tree_add(struct call_tree *tree, const struct model *model, uint32_t stack,
                       enum row row, enum kind kind)
{
    struct shown_frame *frames = model_frames_or_row(model, stack, row, kind);
    uint32_t node = 0;

    for (size_t depth = 0; depth < arrlenu(frames); depth++) {
        const struct shown_frame *shown = &arrlast(frames) - depth;
        uint32_t *frame = frame_memo_of(&tree->memo, model, shown);

        if (!*frame)
            *frame =
                frame_id(tree, shown,
                         (struct tree_frame_key){
                             shown->address,
                             shown->module ? module_id(tree, &model->modules[shown->module]) : 0,
                             lasting_text(tree, shown->function)});
        if (depth == arrlenu(tree->last_path))
            arrput(tree->last_path, 0);
        struct tree_node last = tree->nodes[tree->last_path[depth]];

        if (last.caller != node || last.frame != *frame)
            tree->last_path[depth] = node_id(tree, node, *frame);
        node = tree->last_path[depth];
    }
    arrfree(frames);
    return node ?: call_tree_add_label(tree, 0, "[unknown]", 0);
}
