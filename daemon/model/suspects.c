#include "model/suspects.h"

#include <math.h>
#include <sys/param.h>

#include "base/containers.h"
#include "model/estimates.h"
#include "model/lines.h"

/* A process's life is cut into this many, and each counts by the least that was held in it. */
#define SEGMENTS 8
#define LEAST_BYTES (4 * KIB)
#define LEAST_REFERENCES 8
#define LEAST_SHARE 0.1

struct candidate {
    struct suspect suspect;
    uint64_t start, length;
    double standing;

    size_t segment;              /* that `standing` has been entered up to */
    double floors[SEGMENTS + 1]; /* the last is what it held in the end */
};

static double measure(struct amount amount, enum kind kind)
{
    return (double)(kind_has_bytes(kind) ? amount.bytes : amount.count);
}

static double least_growth(enum kind kind)
{
    return kind_has_bytes(kind) ? LEAST_BYTES : LEAST_REFERENCES;
}

static void add_candidates(struct candidate **candidates, struct lines *lines,
                           const struct study *study, const struct model_process *process,
                           enum kind kind)
{
    const struct model_book *book = &process->books[kind];
    struct holders holders = holders_live(study->model, book, false);
    uint64_t start = kind == KIND_NATIVE ? MAX(process->record.start_time, process->tracing.since)
                                         : process->record.start_time;
    uint64_t end = kind == KIND_NATIVE && process->tracing.until
                       ? process->tracing.until
                       : model_age(study->model, process, 0);
    struct {
        uint64_t key;
        uint32_t value;
    } *line_of = NULL;

    array_for_each (holder, holders.list) {
        if (holder->row || holder->stack == STACK_UNKNOWN || end <= start ||
            measure(holder->held, kind) < least_growth(kind) ||
            !study_has_stack(study, holder->stack, ROW_NONE, kind))
            continue;
        arrput(*candidates,
               ((struct candidate){
                   .suspect = {(uint32_t)process->record.id, kind, holder->stack, holder->held,
                               is_estimated(process, kind) ? holder_error(process, holder) : 0, 0,
                               false},
                   .start = start,
                   .length = end - start}));
        hmput(line_of, (uint64_t)holder->stack, (uint32_t)arrlenu(*candidates));
    }
    array_for_each (id, book->accounts) {
        const struct account_record *account = &study->model->accounts[*id].record;
        uint32_t line = account->row ? 0 : hmget(line_of, account->stack);

        if (line)
            lines_assign(lines, *id, line);
    }
    hmfree(line_of);
    holders_free(&holders);
}

static void enter(struct candidate *candidate, size_t segment, double value)
{
    while (candidate->segment < segment)
        candidate->floors[++candidate->segment] = candidate->standing;
    candidate->floors[candidate->segment] = fmin(candidate->floors[candidate->segment], value);
    candidate->standing = value;
}

static int ascending(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

/* The rise that more than half of the last `count` segments had. */
static double usual_rise(const double floors[SEGMENTS + 1], size_t count)
{
    double rises[SEGMENTS];

    for (size_t i = 0; i < count; i++)
        rises[i] = floors[SEGMENTS - i] - floors[SEGMENTS - i - 1];
    qsort(rises, count, sizeof(*rises), ascending);
    return rises[count / 2 - 1];
}

static double place_of(const struct candidate *candidate, const struct checkpoint *checkpoint)
{
    return fmax(((double)checkpoint->time - (double)candidate->start) / (double)candidate->length,
                0);
}

/* Checkpoints may be far apart, and the last one before the middle then well before it. */
static double find_middle(const struct candidate *candidate, const struct checkpoint *checkpoints)
{
    double middle = 0;

    array_for_each (checkpoint, checkpoints) {
        if (place_of(candidate, checkpoint) >= 0.5)
            break;
        middle = place_of(candidate, checkpoint);
    }
    return middle;
}

static bool is_suspect(struct candidate *candidate, const struct checkpoint *checkpoints)
{
    struct suspect *suspect = &candidate->suspect;
    const double *floors = candidate->floors;
    double held = measure(suspect->held, suspect->kind);

    enter(candidate, SEGMENTS, held);
    double lately = usual_rise(floors, SEGMENTS / 2), always = usual_rise(floors, SEGMENTS);
    double least = fmax(least_growth(suspect->kind), LEAST_SHARE * held) / SEGMENTS;

    suspect->is_still_growing = lately >= least && held - floors[SEGMENTS / 2] >= 2 * lately;
    if (!suspect->is_still_growing && (always < least || held < SEGMENTS * always / 2))
        return false;
    /* The mean is the finer measure, unless one burst has made it. */
    double rise = suspect->is_still_growing
                      ? fmin((held - floors[SEGMENTS / 2]) /
                                 (SEGMENTS * (1 - find_middle(candidate, checkpoints))),
                             2 * lately)
                      : held / SEGMENTS;
    suspect->per_second = rise * SEGMENTS * NS_PER_SECOND / (double)candidate->length;
    return true;
}

/* References are ranked by the share of their table, as if that were a 32-bit address space. */
static double severity(const struct suspect *suspect)
{
    return suspect->per_second * (kind_has_bytes(suspect->kind) ? 1 : 4.0 * GIB / JNI_TABLE_SIZE);
}

static int likeliest_first(const void *left, const void *right)
{
    const struct suspect *a = left, *b = right;

    return COMPARE(a->process, b->process) ?: COMPARE(b->is_still_growing, a->is_still_growing)
        ?: COMPARE(severity(b), severity(a)) ?: COMPARE(b->kind, a->kind) ?: COMPARE(a->stack, b->stack);
}

struct suspect *suspects_of(const struct study *study)
{
    struct candidate *candidates = NULL;
    struct suspect *suspects = NULL;
    struct lines lines = {0};

    study_for_each_process (process, study) {
        for (enum kind kind = 0; kind < KIND_COUNT && !study->question->at_peak; kind++) {
            if (study_has_kind(study, process, kind))
                add_candidates(&candidates, &lines, study, process, kind);
        }
    }
    array_for_each (checkpoint, study->history.checkpoints) {
        if (!candidates)
            break;
        lines_step(&lines, checkpoint);
        array_for_each (line, lines.changed) {
            struct candidate *candidate = &candidates[*line - 1];

            enter(candidate, (size_t)fmin(place_of(candidate, checkpoint) * SEGMENTS, SEGMENTS - 1),
                  measure(line_live(&lines.totals[*line]), candidate->suspect.kind));
        }
    }
    array_for_each (candidate, candidates) {
        if (is_suspect(candidate, study->history.checkpoints))
            arrput(suspects, candidate->suspect);
    }
    array_sort(suspects, likeliest_first);
    arrfree(candidates);
    lines_clear(&lines);
    return suspects;
}

const struct suspect *suspects_in(const struct suspect *suspects,
                                  const struct model_process *process, size_t *count)
{
    const struct suspect *first = suspects;
    size_t total = arrlenu(first), low = 0;

    for (size_t high = total; low < high;) {
        size_t middle = (low + high) / 2;

        if (first[middle].process < process->record.id)
            low = middle + 1;
        else
            high = middle;
    }
    for (*count = 0; low + *count < total && first[low + *count].process == process->record.id;)
        ++*count;
    return *count ? first + low : NULL;
}
