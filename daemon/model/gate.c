#include "model/gate.h"

#include "base/containers.h"

static bool is_gated(const struct study *study, const struct model_process *process, enum kind kind)
{
    if (!study_has_kind(study, process, kind) || study->question->kinds)
        return study_has_kind(study, process, kind);
    /* Every program maps libraries and stacks as it starts, and that is no growth. */
    if (kind == KIND_MMAP)
        return question_compares(study->question) || !model_measures(process, KIND_NATIVE);
    return kind_has_bytes(kind);
}

struct growth_found gate_most_grown(const struct study *study)
{
    struct growth_found most = {0};

    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct growth_found found = {.kind = kind};

        study_for_each_process (process, study) {
            if (!is_gated(study, process, kind))
                continue;
            struct holders holders = study_holders(study, process, kind);
            /* With the blocks counted, the allocator's own steps of growth would only be noise. */
            bool counts_allocator = !model_measures(process, KIND_NATIVE) || study->question->kinds;

            array_for_each (holder, holders.list) {
                if (!row_was_there(holder->row) &&
                    (holder->row != ROW_ALLOCATOR || counts_allocator))
                    found.amount +=
                        (int64_t)(kind_has_bytes(kind) ? holder->held.bytes : holder->held.count);
            }
            found.is_measured = true;
            holders_free(&holders);
        }
        if (found.is_measured && (!most.is_measured || found.amount > most.amount))
            most = found;
    }
    return most;
}
