#include <inttypes.h>
#include <sys/param.h>

#include "base/containers.h"
#include "base/text.h"
#include "base/units.h"
#include "model/estimates.h"
#include "model/prominence.h"
#include "model/words.h"
#include "view/alert_text.h"
#include "view/java_text.h"
#include "view/print.h"
#include "view/report.h"
#include "view/space_text.h"
#include "view/verdict.h"

#define SUSPECTS_SHOWN 3
#define NOTABLE_MAPPINGS (16 * MIB)
#define HOW_TO_TRACE_MALLOC \
    "trace its malloc: m in top, memtraced record --pid, or daemon --auto-trace"

struct page {
    FILE *out;
    const struct model *model;
    const struct report_options *options;
};

void report_heading(FILE *out, const struct model *model)
{
    size_t count = arrlenu(model->processes) - 1;

    char **gaps = describe_gaps(model);

    print_line(out, "%zu process%s, %s %s%s%s", count, count == 1 ? "" : "es",
               model->past_limit ? "as of" : "recorded for", format_duration(model->tick.time).text,
               *model->kernel ? " on Linux " : "", model->kernel);
    array_for_each (gap, gaps) {
        print_line(out, "INCOMPLETE: %s", *gap);
        free(*gap);
    }
    arrfree(gaps);
}

static void print_identity(const struct page *page, const struct model_process *process,
                           bool with_ending, const char *summary)
{
    const struct process_record *record = &process->record;
    char pid[32] = "", bits[32] = "";

    if (record->pid)
        snprintf(pid, sizeof(pid), "pid %" PRIu64 "%s", record->pid, record->bits ? ", " : "");
    if (record->bits)
        snprintf(bits, sizeof(bits), "%" PRIu64 "-bit", record->bits);
    char *ending = with_ending ? describe_ending(record) : NULL;
    print_line(page->out, "%s (%s%s)%s%s%s", *process->name ? process->name : "A process", pid,
               bits, ending ? ", " : "", ending ?: "", summary);
    free(ending);
    array_for_each (note, process->kept[KEPT_NOTES])
        print_line(page->out, "  Note           %s", note->text[0]);
}

void report_identity(FILE *out, const struct model_process *process, const char *remark)
{
    print_identity(&(struct page){.out = out}, process, true, remark);
}

static void print_heap_totals(const struct page *page, const struct model_process *process,
                              const struct holder *total)
{
    FILE *out = page->out;
    const struct peak_record *peak = &process->books[KIND_NATIVE].peak;
    uint64_t flags = process->record.flags;

    if (!(flags & PROCESS_HEAP_PROBED)) {
        print_line(out, "  Native heap    not measured");
        if (process->risks[SUBJECT_MEMORY])
            print_line(out, "  Next           " HOW_TO_TRACE_MALLOC);
        return;
    }
    if (process->tracing.process)
        print_line(out, "  Malloc traced  from %s %s%s",
                   format_duration(process->tracing.since).text,
                   process->tracing.until ? "until " : "on",
                   process->tracing.until ? format_duration(process->tracing.until).text : "");
    if (is_estimated(process, KIND_NATIVE))
        print_line(out,
                   "  Sampled        about once in %s, so each figure of the heap is an estimate",
                   format_size(process->record.sample_interval).text);
    if (!total->added.count && !total->failed && !is_estimated(process, KIND_NATIVE)) {
        print_line(out, "  Native heap    no allocations");
        return;
    }
    print_line(out, "  Native heap    %s live in %s block%s%s%s%s",
               format_size(total->held.bytes).text, format_count(total->held.count).text,
               plural(total->held.count), format_error(holder_error(process, total)).text,
               page->options->at_peak   ? " at the peak"
               : process->tracing.until ? " by then"
                                        : "",
               flags & (PROCESS_FROM_START | PROCESS_HAS_EARLIER_BLOCKS) ? ""
               : flags & PROCESS_FORKED ? ", not counting what it inherited"
                                        : ", not counting what it had before recording");
    print_line(out, "  Peak           %s after %s%s", format_size(peak->bytes).text,
               format_duration(peak->time).text,
               peak->bytes / 2 > total->held.bytes ? " (--at peak shows who held it)" : "");
    if (!page->options->at_peak)
        print_line(out, "  Calls          %s allocation%s (%s), %s free%s, %s failed",
                   format_count(total->added.count).text, plural(total->added.count),
                   format_size(total->added.bytes).text, format_count(total->frees).text,
                   plural(total->frees), format_count(total->failed).text);
    array_for_each (allocator, process->kept[KEPT_ALLOCATORS])
        print_line(out, "  Allocator      %s in %s", allocator->text[0],
                   page->model->modules[allocator->allocator.module].path);
}

static void print_heap_stack(const struct page *page, uint64_t stack)
{
    print_stack(page->out, page->model, stack, KIND_NATIVE, page->options->max_frames);
}

static void print_heap_error(const struct page *page, const struct record *error)
{
    const struct heap_error_record *record = &error->heap_error;

    fputc('\n', page->out);
    print_line(page->out, "  HEAP ERROR: %s of 0x%" PRIx64 " after %s, in thread %" PRIu64 " (%s)",
               heap_error_terms[record->kind].prose, record->address,
               format_duration(record->time).text, record->tid,
               page->model->threads[record->thread] ?: "unnamed");
    print_line(page->out, "    %s, at", error->text[0]);
    print_heap_stack(page, record->stack);
    if (record->flags & HEAP_ERROR_HAS_FIRST_FREE) {
        print_line(page->out, "    It was first freed at");
        print_heap_stack(page, record->freed_stack);
    }
    if (record->flags & HEAP_ERROR_HAS_BLOCK) {
        print_line(page->out, "    The block of %s was allocated at",
                   format_size(record->block_size).text);
        print_heap_stack(page, record->allocated_stack);
    }
}

static void print_failures(const struct page *page, const struct model_book *book)
{
    size_t count = hmlenu(book->failures);

    if (count)
        fputs("\n  Failed allocations\n", page->out);
    for (size_t i = 0; i < count && i < page->options->max_stacks; i++) {
        const struct failure_record *failure = &book->failures[i].value;
        bool has_size = failure->reason != FAILURE_OVERFLOW;

        print_line(page->out, "    %s call%s: %s%s%s", format_count(failure->count).text,
                   plural(failure->count), failure_terms[failure->reason].prose,
                   !has_size            ? ""
                   : failure->count > 1 ? ", asking for up to "
                                        : ", asking for ",
                   has_size ? format_size(failure->largest_size).text : "");
        print_heap_stack(page, page->model->accounts[failure->account].record.stack);
    }
    if (count > page->options->max_stacks)
        print_line(page->out, "    ... and %zu more (--top)", count - page->options->max_stacks);
}

static void print_holder(const struct page *page, const struct model_process *process,
                         const struct holders *holders, const struct holder *holder, enum kind kind)
{
    size_t thread_count = arrlenu(holder->threads);
    const char *thread = thread_count ? page->model->threads[holder->threads[0].thread] : "";
    /* The kernel keeps 15 bytes of a name, and a thread that was never named has its program's. */
    bool named = thread_count > 1 || !text_starts_with(process->name, thread);
    uint64_t whole = holders->total.held.bytes;
    char calls[64] = "", bytes[64] = "";

    if (!page->options->at_peak && kind == KIND_NATIVE)
        snprintf(calls, sizeof(calls), " of %s made", format_count(holder->added.count).text);
    if (kind_has_bytes(kind))
        snprintf(bytes, sizeof(bytes), "%s (%.0f%%) in ", format_size(holder->held.bytes).text,
                 whole ? 100.0 * (double)holder->held.bytes / (double)whole : 0.0);
    print_line(
        page->out, "  %3td. %s%s %s%s%s%s%s%s%s", holder - holders->list + 1, bytes,
        format_count(holder->held.count).text, kind_terms[kind].prose, plural(holder->held.count),
        calls, format_error(is_estimated(process, kind) ? holder_error(process, holder) : 0).text,
        named ? ", thread " : "", named ? thread : "", thread_count > 1 ? " and others" : "");
    if (holder->row) {
        print_line(page->out, "        %s %s", row_terms[holder->row].key,
                   row_terms[holder->row].prose);
        print_line(page->out, "        Next: %s",
                   holder->row == ROW_ALLOCATOR && !(process->record.flags & PROCESS_HEAP_PROBED)
                       ? HOW_TO_TRACE_MALLOC
                       : row_terms[holder->row].advice);
    } else {
        print_stack(page->out, page->model, holder->stack, kind, page->options->max_frames);
    }
}

static void print_holders(const struct page *page, const struct model_process *process,
                          const struct holders *holders, enum kind kind, const char *title)
{
    struct amount rest = {0};
    size_t shown = 0;

    array_for_each (holder, holders->list) {
        if (!holder_is_shown(holder, page->options->all_stacks))
            continue;
        if (!shown)
            fprintf(page->out, "\n  %s\n", title);
        if (shown++ < page->options->max_stacks)
            print_holder(page, process, holders, holder, kind);
        else
            amount_add(&rest, (struct amount){holder->held.bytes, 1});
    }
    if (rest.count)
        print_line(page->out, "       ... and %s%s%s more stack%s (--top 0)",
                   rest.bytes ? format_size(rest.bytes).text : "", rest.bytes ? " in " : "",
                   format_count(rest.count).text, plural(rest.count));
}

/* A 64-bit process has room enough until something says otherwise. */
static bool space_matters(const struct page *page, const struct model_process *process)
{
    const struct space_record *space = model_space(process);

    return space && (page->options->all_stacks || space->limit <= 4 * GIB || space->cause ||
                     !(process->record.flags & PROCESS_HEAP_PROBED || process->kept[KEPT_RUNTIME]));
}

static void print_space(const struct page *page, const struct model_process *process)
{
    struct holders holders = holders_of(page->model, &process->books[KIND_MMAP], false);
    bool matters = space_matters(page, process);
    struct report_options brief = *page->options;
    struct page holders_page = {page->out, page->model, &brief};
    uint64_t with_stacks = 0, rest = holders.total.held.bytes;
    uint64_t trifle = MIN(NOTABLE_MAPPINGS, rest / 100);
    size_t notable = 0;

    if (matters)
        print_space_contents(page->out, process, page->options->max_parts);
    /* Otherwise they are nearly all the loader's, and would bury the heap. */
    array_for_each (holder, holders.list) {
        with_stacks = MAX(with_stacks, holder->row ? 0 : holder->held.bytes);
        notable += rest > trifle;
        rest -= holder->held.bytes;
    }
    if (brief.max_stacks != SIZE_MAX)
        brief.max_stacks = MIN(brief.max_stacks, notable);
    brief.max_stacks = matters ? brief.max_stacks : MIN(brief.max_stacks, 3);
    if (matters || with_stacks >= NOTABLE_MAPPINGS)
        print_holders(&holders_page, process, &holders, KIND_MMAP,
                      "Largest holders of address space (heap blocks lie inside it)");
    holders_free(&holders);
}

static void print_java(const struct page *page, const struct model_process *process,
                       const struct java_summary *java)
{
    static const char *const titles[KIND_COUNT] = {
        [KIND_JNI_GLOBAL] = "Holders of JNI global references",
        [KIND_JNI_WEAK] = "Holders of JNI weak global references",
        [KIND_JAVA_LARGE] = "Holders of large Java objects",
    };

    print_java_items(page->out, page->model, process, java, page->options);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        if (!titles[kind] || !model_has_kind(process, kind))
            continue;
        struct holders holders = holders_of(page->model, &process->books[kind], false);
        print_holders(page, process, &holders, kind, titles[kind]);
        holders_free(&holders);
    }
}

static void print_suspects(const struct page *page, const struct model_process *process)
{
    size_t count, most = page->options->max_stacks;
    const struct suspect *suspects = suspects_in(page->options->suspects, process, &count);
    size_t shown = MIN(count, most == SIZE_MAX ? most : MIN(most, SUSPECTS_SHOWN));

    if (count)
        fputs("\n  Leak suspects, by sustained growth\n", page->out);
    for (size_t i = 0; i < shown; i++) {
        char *growth = describe_suspect(&suspects[i]);

        print_line(page->out, "  %3zu. %s: %s", i + 1, kind_terms[suspects[i].kind].advice, growth);
        print_stack(page->out, page->model, suspects[i].stack, suspects[i].kind,
                    page->options->max_frames);
        free(growth);
    }
    if (count > shown)
        print_line(page->out, "       ... and %s more (--top 0)", format_count(count - shown).text);
}

static void print_process(const struct page *page, const struct model_process *process)
{
    const struct model_book *book = &process->books[KIND_NATIVE];
    struct holders holders = (page->options->all_stacks ? holders_of : holders_live)(
        page->model, book, page->options->at_peak);
    const struct space_record *space = page->options->at_peak ? NULL : model_space(process);
    struct java_summary java = java_summary_of(process);

    fputc('\n', page->out);
    print_identity(page, process, true, "");
    print_heap_totals(page, process, &holders.total);
    if (!page->options->at_peak)
        print_vitals(page->out, process);
    if (!page->options->at_peak)
        print_java_totals(page->out, process, &java);
    if (space && space_matters(page, process))
        print_space_verdict(page->out, process);
    else if (space)
        print_line(page->out, "  Address space  %s in %s mappings; ok",
                   format_size(space->used).text, format_count(space->mappings).text);
    array_for_each (error, process->kept[KEPT_HEAP_ERRORS])
        print_heap_error(page, error);
    /* What is running out comes first. */
    if (!page->options->at_peak) {
        print_space_events(page->out, page->model, process, page->options);
        print_suspects(page, process);
        print_java(page, process, &java);
    }
    if (space && space->cause)
        print_space(page, process);
    print_failures(page, book);
    print_holders(page, process, &holders, KIND_NATIVE, "Largest holders of native heap");
    if (space && !space->cause)
        print_space(page, process);
    java_summary_free(&java);
    holders_free(&holders);
}

static void print_in_one_line(const struct page *page, const struct model_process *process)
{
    const struct model_book *book = &process->books[KIND_NATIVE];
    const struct space_record *space = model_space(process);
    char summary[160] = "";

    if (process->record.flags & PROCESS_HEAP_PROBED)
        snprintf(summary, sizeof(summary), ": %s live%s, %s at the peak",
                 format_size(totals_live(&book->totals).bytes).text,
                 format_error(
                     estimate_error(process->record.sample_interval, totals_live(&book->totals)))
                     .text,
                 format_size(book->peak.bytes).text);
    else if (space)
        snprintf(summary, sizeof(summary), ": %s mapped", format_size(space->used).text);
    print_identity(page, process, true, summary);
}

void report_space_text(FILE *out, const struct model *model, const struct report_options *options)
{
    model_for_each_process (process, model) {
        print_identity(&(struct page){out, model, options}, process, false, "");
        print_space_verdict(out, process);
        print_space_contents(out, process, options->max_parts);
    }
}

void report_text(FILE *out, const struct model *model, const struct report_options *options)
{
    struct page page = {out, model, options};
    bool *is_prominent = prominent_processes(model);
    size_t others = 0;

    report_heading(out, model);
    model_for_each_process (process, model) {
        const struct question *question = options->study ? options->study->question : NULL;
        bool *is_shown = &is_prominent[process - model->processes];

        if (question && (question->pids || question->names))
            *is_shown = study_has_process(options->study, process);
        else
            *is_shown |= options->all_stacks;
        if (*is_shown)
            print_process(&page, process);
    }
    model_for_each_process (process, model) {
        if (is_prominent[process - model->processes] ||
            (options->study && !study_has_process(options->study, process)))
            continue;
        if (!others++)
            fputs("\nSmaller processes (--all shows them in full)\n", out);
        print_in_one_line(&page, process);
    }
    free(is_prominent);
}
