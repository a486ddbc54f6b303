#include "model/frame_memo.h"

#include "base/containers.h"

uint32_t *frame_memo_of(struct frame_memo *memo, const struct model *model,
                        const struct shown_frame *frame)
{
    size_t at = 0;

    memo->unkept = 0;
    if (!frame->id)
        return &memo->unkept;
    while (at < arrlenu(memo->models) && memo->models[at].model != model)
        at++;
    if (at == arrlenu(memo->models))
        arrput(memo->models, ((struct model_memo){model, NULL}));
    while (arrlenu(memo->models[at].by_id) <= frame->id)
        arrput(memo->models[at].by_id, 0);
    return &memo->models[at].by_id[frame->id];
}

void frame_memo_clear(struct frame_memo *memo)
{
    array_for_each (each, memo->models)
        arrfree(each->by_id);
    arrfree(memo->models);
}
