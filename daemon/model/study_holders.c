/* Filters, groups and compares a process's accounts. */
#include <fnmatch.h>

#include "base/containers.h"
#include "base/hot_table.h"
#include "model/frames.h"
#include "model/study.h"

static bool has_text(const char *name, const char *text)
{
    if (!name || strstr(name, text))
        return name;
    return strpbrk(text, "*?[") && !fnmatch(text, name, 0);
}

static bool passes(const struct question *question, const struct shown_frame *frames)
{
    array_for_each (frame, frames) {
        array_for_each (text, question->frames) {
            if (has_text(frame->function, *text) || has_text(frame->library, *text) ||
                has_text(frame->file, *text))
                return true;
        }
    }
    return !question->frames;
}

bool study_has_stack(const struct study *study, uint32_t stack, enum row row, enum kind kind)
{
    struct shown_frame *frames =
        study->question->frames ? model_frames_or_row(study->model, stack, row, kind) : NULL;
    bool has_it = passes(study->question, frames);

    arrfree(frames);
    return has_it;
}

static uint64_t hash_text(uint64_t so_far, const char *text)
{
    for (; text && *text; text++)
        so_far = hot_hash(so_far + (unsigned char)*text);
    return hot_hash(so_far + 1) | 1;
}

/* Lines and offsets move with each build, and names do not. */
static uint64_t hash_names(const struct study *study, const struct shown_frame *frames)
{
    uint64_t hash = 1;

    array_for_each (frame, frames) {
        hash = hash_text(hash, frame->function ?: frame->library);
        if (!frame->function && study->has_same_build[frame->module])
            hash = hot_hash(hash + frame->address) | 1;
    }
    return hash;
}

/* For the caller to free. */
static char *label_of(const struct study *study, const struct account_record *account)
{
    if (study->question->grouping == BY_THREAD)
        return must_strdup(study->model->threads[account->thread] ?: "[no thread]");
    struct shown_frame *frames = model_frames_or_row(
        study->model, (uint32_t)account->stack, (enum row)account->row, (enum kind)account->kind);
    char *label = !arrlen(frames) ? must_strdup("[unknown]")
                  : study->question->grouping == BY_LIBRARY && frames[0].library
                      ? must_strdup(frames[0].library)
                      : shown_frame_name(&frames[0]);
    arrfree(frames);
    return label;
}

static uint64_t group_of(const struct study *study, const struct account_record *account)
{
    const struct question *question = study->question;
    enum kind kind = (enum kind)account->kind;
    uint64_t group = holder_key(account);

    if (!study_has_stack(study, (uint32_t)account->stack, (enum row)account->row, kind))
        return 0;
    if (question->grouping) {
        char *label = label_of(study, account);

        group = hash_text(1, label);
        free(label);
    } else if (question->base) {
        struct shown_frame *frames = model_frames_or_row(study->model, (uint32_t)account->stack,
                                                         (enum row)account->row, kind);

        group = hash_names(study, frames);
        arrfree(frames);
    }
    return group;
}

static void subtract(struct amount *sum, struct amount less)
{
    amount_add(sum, (struct amount){-less.bytes, -less.count});
}

static void add_book(struct holders *holders, const struct study *study,
                     const struct model_book *book, bool is_base)
{
    const struct totals *earlier = study->history.earlier;

    array_for_each (id, book->accounts) {
        const struct model_account *account = &study->model->accounts[*id];
        uint64_t group = group_of(study, &account->record);
        struct holder share = holder_of_account(account, book, study->question->at_peak);

        if (!group)
            continue;
        if (*id < arrlenu(earlier)) {
            share.before = totals_live(&earlier[*id]);
            subtract(&share.held, share.before);
            subtract(&share.added, earlier[*id].added);
            share.frees -= earlier[*id].removed.count;
        }
        if (is_base) {
            struct holder taken = {.before = share.held, .frees = -share.frees};

            subtract(&taken.held, share.held);
            subtract(&taken.added, share.added);
            share = taken;
        } else if (study->base) {
            share.before = (struct amount){0};
        }
        struct holder *holder = holders_add(holders, group, study->model, &account->record, &share);
        if (study->question->grouping && !holder->label)
            holder->label = label_of(study, &account->record);
    }
}

struct holders study_holders(const struct study *study, const struct model_process *process,
                             enum kind kind)
{
    uint32_t partner = study->base ? study->partners[process->record.id] : 0;
    struct holders holders = {0};

    if (!question_reshapes(study->question))
        return holders_of(study->model, &process->books[kind], study->question->at_peak);
    add_book(&holders, study, &process->books[kind], false);
    if (partner)
        add_book(&holders, study->base, &study->base->model->processes[partner].books[kind], true);
    holders_sort(&holders);
    return holders;
}
